{{- define "twice" }}{{ . }}{{ . }}{{ end }}
{{- define "countdown" }}{{ if gt . 0 }}{{ . }}{{ include "countdown" (sub . 1) }}{{ end }}{{ end }}

{{- define "syntax" }}
a {{- " b " -}} c {{/* gone */}} d {{- /* gone */}} e {{-3}} {{ `raw\n` }} {{ "\t\x41\u00e9\101" }}
{{ 0x10 }} {{ 0o17 }} {{ 017 }} {{ 0b11 }} {{ 1_000 }} {{ 'a' }} {{ '\n' }} {{ 1.0 }} {{ 1e3 }} {{ -.5 }} {{ 0x1p4 }} {{ true }}
{{ if 0 }}a{{ else if "" }}b{{ else if list }}c{{ else if dict }}d{{ else }}e{{ end }}
{{ with .Values.absent }}a{{ else with .Values.name }}{{ . }}{{ else }}c{{ end }} {{ with $x := 2 }}{{ $x }}{{ . }}{{ end }}
{{ range $i, $x := .Values.items }}{{ $i }}={{ $x }};{{ end }} {{ range list }}a{{ else }}none{{ end }} {{ range .Values.absent }}a{{ end }}
{{ range $k, $v := .Values.nested }}{{ $k }}={{ $v }};{{ end }} {{ range 3 }}{{ . }}{{ end }} {{ range $i := 2 }}{{ $i }}{{ end }}
{{ range until 9 }}{{ if eq . 1 }}{{ continue }}{{ else if eq . 4 }}{{ break }}{{ end }}{{ . }}{{ end }}
{{ $a := 1 }}{{ if true }}{{ $a = 2 }}{{ $a := 3 }}{{ $a }}{{ end }}{{ $a }} {{ if false }}{{ $a := 4 }}{{ else }}{{ $a }}{{ end }}
{{ $s := "a" }}{{ $s := print $s "b" }}{{ $s }} {{ $last := 0 }}{{ range $last = until 3 }}{{ end }}{{ $last }}
{{ template "twice" "a" }} {{ template "twice" }} {{ include "twice" 1 | upper }} {{ include "countdown" 60 | len }}
{{ .Values.absent }} {{ .Values.nothing }} {{ (.Values.absent).deeper.still }} {{ (dict "a" (dict "b" 1)).a.b }} {{ $.Values.name }}
{{ and 1 0 (fail "x") }} {{ or 0 "" "c" (fail "x") }} {{ 2 | and 1 }} {{ or 0 nil }} {{ not 0 }}
{{ eq 1 2 1 }} {{ eq .Values.absent "a" }} {{ eq nil .Values.nothing }} {{ ne "a" "b" }} {{ eq (int64 1) 1 }} {{ eq .Values.count 3.0 }}
{{ lt 1 2 }} {{ le 2.5 2.5 }} {{ gt "b" "a" }} {{ ge 1 2 }} {{ len "é" }} {{ len .Values.items }}
{{ index .Values "nested" "inner" "x" }} {{ index .Values.items 1 }} {{ index "abc" 1 }} {{ index .Values "absent" }} {{ if false }}{{ call . }}{{ end }}
{{ tpl .Values.greeting . }} {{ tpl "{{ define \"own\" }}x{{ end }}{{ include \"own\" . }}{{ tpl \"{{ include `own` . }}\" . }}" . }} {{ tpl "" . }}
{{ required "x" 0 }} {{ required "x" false }} {{ lookup "v1" "Secret" "a" "b" }} {{ getHostByName "localhost" | quote }} {{ hello }}
{{ default "d" "" }} {{ default "d" 0 }} {{ default "d" "x" }} {{ default "d" }} {{ coalesce nil "" 1 }} {{ ternary "a" "b" false }} {{ empty (list) }} {{ all 1 0 }} {{ any 1 0 }}
{{ range list nil 1 (int64 1) 1.5 "a" true (list) (splitList "," "a") (dict) (split "," "a") (until 1) $.Values $.Files now (semver "1") $.Capabilities }}{{ typeOf . }}/{{ kindOf . }} {{ end }}
{{ typeIs "float64" .Values.count }} {{ typeIsLike "semver.Version" (semver "1") }} {{ kindIs "invalid" .Values.absent }} {{ deepEqual (list 1 (dict "a" 2)) (list 1 (dict "a" 2)) }} {{ deepEqual 1 1.0 }}
{{- end }}

{{- define "objects" }}
{{ toJson .Release }} {{ toJson .Template }}
{{ toJson .Chart }}
{{ .Chart.AppVersion }} {{ .Chart.IsRoot }} {{ (first .Chart.Maintainers).Email }} {{ index .Chart.Annotations "absent" | quote }} {{ .Subcharts }}
{{ .Capabilities.KubeVersion }} {{ .Capabilities.KubeVersion.GitVersion }} {{ toJson .Capabilities.KubeVersion }} {{ semverCompare ">=3" .Capabilities.HelmVersion.Version }}
{{ .Capabilities.APIVersions.Has "apps/v1" }} {{ .Capabilities.APIVersions.Has "none/v1" }} {{ has "example.com/v1/Thing" .Capabilities.APIVersions }} {{ with .Capabilities }}{{ "v1" | .APIVersions.Has }}{{ end }}
{{ range $path, $bytes := .Files }}{{ $path }}:{{ len $bytes }} {{ end }}
{{ .Files.Get "files/bytes.bin" | b64enc }} {{ .Files.GetBytes "files/bytes.bin" }} {{ .Files.Get "absent" | quote }} {{ .Files.Lines "files/conf/a.ini" | toJson }} {{ tpl (.Files.Get "files/page.tpl") . }}
{{ range list "files/*" "**.{ini,txt}" "files/conf/[!a].???" }}{{ range $path, $_ := $.Files.Glob . }}{{ $path }} {{ end }}| {{ end }}
{{ (.Files.Glob "files/conf/*").AsConfig }}
{{ (.Files.Glob "files/conf/*").AsSecrets }}
{{ .Values.AsMap.name }} {{ .Values.PathValue "nested.inner.x" }} {{ (.Values.Table "nested.inner").YAML }}
{{- end }}

{{- define "printing" }}
{{ .Values.million }} {{ .Values.ratio }} {{ .Values.items }} {{ .Values.merged }} {{ .Values.scalars }} {{ .Values.false }} {{ 0.00001 }} {{ 123456.0 }}
{{ print 1 2 "a" 3 nil }} {{ println 1 "a" }} {{ html "<a href='x'>&\"" }} {{ js "it's <b>\n=" }} {{ urlquery "a b&c/é" }}
{{ printf "%s|%5s|%-5s|%.2s|%q|%+q|%#q|%x|% X" "é" "a" "a" "abc" "a\"\n\x00" "é" "a" "hi" "hi" }}
{{ printf "%d|%5d|%-5d|%05d|%+d|%.3d|%x|%#X|%o|%b|%c|%q|%U" 1 2 3 -4 5 6 255 255 8 5 65 65 233 }}
{{ printf "%f|%.0f|%8.2f|%e|%.2E|%g|%.3g|%#g|%v|%x" 1.5 2.5 3.14159 1234.5 0.00123 1e21 1234.5 1.5 100000.0 1.5 }}
{{ printf "%v|%#v|%T|%t|%%|%*d|%[1]v" (list 1 "a") (dict "a" (list "b" nil)) .Values.count true 4 2 }}
{{ printf "%d|%s|%s|%d|%z" .Values.count 1 nil (list 1 "a") "a" }} {{ printf "%s %s" "a" }} {{ printf "%s" "a" 1 nil }} {{ printf "%" }} {{ printf "%[3]s" 1 }}
{{- end }}
