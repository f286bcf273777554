{{- define "strings" }}
{{ trim " \ta\u00a0" }}|{{ trimAll "$é" "$a$é" }}|{{ trimall "a" "aba" }}|{{ trimPrefix "a" "aab" }}|{{ trimSuffix "b" "abb" }}|{{ nospace "a b\tc" }}
{{ upper "aßé" }} {{ lower "AÉ" }} {{ title "a b-c_d e'f" }} {{ untitle "Ab Cd" }} {{ swapcase "aB c" }} {{ initials "ab cd" }}
{{ range list "http_server" "HTTPServer2" "http2xx" "Bld4Floor3rd" "_a__b" "some.thing-ELSE" }}{{ camelcase . }} {{ snakecase . }} {{ kebabcase . }} {{ end }}
{{ trunc 2 "abc" }} {{ trunc -2 "abc" }} {{ trunc 9 "abc" }} {{ substr 1 2 "abc" }} {{ substr -1 2 "abc" }} {{ substr 1 -1 "abc" }} {{ abbrev 5 "abcdefgh" }} {{ abbrevboth 5 10 "abcdefghijklmnop" }}
{{ contains "b" "abc" }} {{ hasPrefix "a" "abc" }} {{ hasSuffix "a" "abc" }} {{ repeat 3 "ab" }} {{ replace "a" "bb" "aca" }} {{ replace "" "-" "aé" }} {{ plural "one" "many" 2 }}
{{ quote "a\"" nil 1 .Values.million }} {{ squote "a" nil 1 }} {{ cat "a" nil 1 }} {{ toString nil }} {{ toStrings .Values.items }} {{ join "," .Values.items }} {{ join "," "a" }} {{ sortAlpha .Values.items }}
{{ split "," "a,b" }} {{ splitn "," 2 "a,b,c" }} {{ splitList "," "a,,b" }} {{ splitList "" "aé" }} {{ splitList "," "" | len }} {{ (split "," "a")._5 | quote }}
{{ indent 2 "a\nb" }}{{ nindent 1 "c\n" }}{{ wrap 5 "one two three-four five" }} {{ wrapWith 4 "|" "one two three" }}
{{- end }}

{{- define "lists" }}
{{- $l := list 1 2 2 "" nil }}
{{ tuple 1 }} {{ append $l 3 }} {{ push $l 3 }} {{ mustAppend $l 3 }} {{ mustPush $l 3 }} {{ prepend $l 0 }} {{ mustPrepend $l 0 }} {{ $l }}
{{ first $l }} {{ mustFirst (list) }} {{ last $l }} {{ mustLast (until 2) }} {{ rest $l }} {{ mustRest (list) | toJson }} {{ initial $l }} {{ mustInitial (list 1) | toJson }}
{{ reverse $l }} {{ mustReverse $l }} {{ compact $l }} {{ mustCompact $l }} {{ uniq $l }} {{ mustUniq $l }} {{ without $l 2 "" }} {{ mustWithout $l 2.0 }}
{{ has 2 $l }} {{ mustHas 2 nil }} {{ concat $l (until 2) }} {{ concat (list) | toJson }} {{ slice $l 1 3 }} {{ mustSlice $l 3 }} {{ chunk 2 $l }} {{ mustChunk 9 $l }}
{{- end }}

{{- define "maps" }}
{{- $m := dict "a" 1 "b" (dict "c" 2) "odd" }}{{ $same := $m }}
{{ set $m "d" 4 }} {{ unset $m "a" }} {{ $same }} {{ get $m "d" }} {{ get $m "z" | quote }} {{ hasKey $m "odd" }} {{ hasKey (.Values.absent) "a" }}
{{ pluck "d" $m (dict) $same }} {{ keys $m (dict "z" 1) | sortAlpha }} {{ values (dict "a" 1) }} {{ pick $m "d" "z" }} {{ omit $m "d" "b" }} {{ dig "b" "c" 0 $m }} {{ dig "z" "c" 0 $m }}
{{ $copy := deepCopy $m }}{{ $_ := set $copy.b "c" 9 }}{{ $m.b }} {{ mustDeepCopy (list $copy) }}
{{- $ours := dict "kept" 1 "zero" 0 "no" false "nil" nil "list" (list 1) "none" (list) "map" (dict "a" 1) "text" "a" "lost" 1 }}
{{- $theirs := dict "kept" 2 "zero" 2 "no" true "nil" 2 "list" (list) "none" (list 2) "map" (dict "a" 0 "b" 2) "text" (dict) "lost" nil "new" nil }}
{{ merge (deepCopy $ours) $theirs }} {{ mustMerge (dict) (deepCopy $theirs) $ours }}
{{ mergeOverwrite (deepCopy $ours) $theirs }} {{ mustMergeOverwrite (deepCopy $theirs) $ours }}
{{ $inner := dict }}{{ $outer := merge (dict) (dict "inner" $inner) }}{{ $_ := set $inner "shared" true }}{{ $outer }}
{{ $_ := set .Values.nested.inner "y" 2 }}{{ .Values.nested.inner }} {{ .Values.merged.inner }}
{{- end }}

{{- define "numbers" }}
{{ range list "12" "0x1F" "010" "08" "1.0" "1.5" " 1" 2.9 -2.9 true nil (list) }}{{ int . }}/{{ int64 . }}/{{ float64 . }} {{ end }}{{ atoi "010" }} {{ atoi "x" }} {{ toDecimal "0777" }}
{{ add1 1 }} {{ add }} {{ add 1 "2" 3.5 }} {{ sub 1 2 }} {{ mul 2 3 4 }} {{ div -7 2 }} {{ mod -7 2 }} {{ max 1 3 2 }} {{ biggest 1 }} {{ min 3 1 }} {{ add 9223372036854775807 1 }}
{{ add1f 0.1 }} {{ addf 0.1 0.2 }} {{ subf 0.3 0.1 }} {{ mulf 1.1 1.1 1000000 }} {{ divf 2 3 }} {{ maxf 1 2.5 }} {{ minf 1 "0.5" }}
{{ floor -1.5 }} {{ ceil 1.2 }} {{ round 1.255 2 }} {{ round -1.2 0 }} {{ round 1.26 1 0.7 }}
{{ until 3 }} {{ until -2 }} {{ untilStep 1 8 3 }} {{ untilStep 1 8 -1 }} {{ seq 3 }}|{{ seq 2 -1 }}|{{ seq 0 2 5 }}|{{ seq 5 2 0 }}|{{ seq }}
{{- end }}

{{- define "patterns" }}
{{ regexMatch "^\\w+$" "é" }} {{ regexMatch "(" "a" }} {{ mustRegexMatch "a{" "a{" }} {{ regexFind "\\d+" "a12b3" }} {{ mustRegexFind "x" "a" | quote }}
{{ regexFindAll "a*" "baac" -1 | toJson }} {{ mustRegexFindAll "." "abc" 2 }} {{ regexFindAll "x" "a" -1 | toJson }} {{ regexQuoteMeta "a.b*[c]-" }}
{{ regexReplaceAll "(a)(?P<n>b)?" "ab a" "${2}$1-$n-$1x$$ $" }} {{ mustRegexReplaceAll "x*" "aéx" "-" }} {{ regexReplaceAllLiteral "a" "aba" "$1" }} {{ mustRegexReplaceAllLiteral "(?m)^" "a\nb" ">" | quote }}
{{ regexSplit ",+" ",a,,b," -1 | toJson }} {{ mustRegexSplit "" "abc" 2 | toJson }} {{ regexSplit "," "" -1 | toJson }} {{ regexSplit "," "a" 0 | toJson }}
{{- end }}

{{- define "dates" }}
{{- $t := toDate "2006-01-02T15:04:05Z07:00" "2024-02-29T13:04:05.25+01:00" }}
{{ $t }} {{ toJson $t }} {{ unixEpoch $t }} {{ htmlDate 86400 }} {{ htmlDateInZone $t "Pacific/Auckland" }} {{ toDate "2006" "x" }} {{ gt now.Year 2000 }} {{ ago now | len | lt 0 }}
{{ date "Mon Monday Jan January 1 01 2 _2 02 002 06 2006 3 03 15 4 04 5 05 .000 .999 PM pm MST Z07:00 -0700 -07 Month" $t }}
{{ dateInZone "15:04 MST Z07:00" $t "America/New_York" }} {{ date_in_zone "15 MST" 0 "Nowhere" }} {{ mustToDate "Jan _2 06 3:04PM" "feb  3 99 1:02PM" }}
{{ dateModify "-1.5h" $t }} {{ date_modify "x" $t }} {{ mustDateModify "1m1ms" $t }} {{ must_date_modify "24h" $t }}
{{ duration "3725" }} {{ duration (int64 0) }} {{ duration 5 }} {{ durationRound "49h" }} {{ durationRound "1s" }} {{ durationRound "9000h" }}
{{ $t.Format "20060102" }} {{ $t.UTC.Hour }} {{ $t.Month }} {{ printf "%d" $t.Month }} {{ $t.Weekday }} {{ $t.YearDay }} {{ $t.Unix }} {{ $t.UnixMilli }} {{ $t.AddDate 1 0 1 }} {{ $t.Truncate 3600000000000 }}
{{ $d := ($t.Add 90500000000).Sub $t }}{{ $d }} {{ $d.Minutes }} {{ $d.Round 60000000000 }} {{ $t.Before now }} {{ $t.IsZero }}
{{- end }}

{{- define "versions" }}
{{- $v := semver "v1.2-rc.1+b" }}
{{ $v }} {{ $v.Major }} {{ $v.Patch }} {{ $v.Prerelease }} {{ $v.Metadata }} {{ $v.Original }} {{ $v.IncPatch }} {{ $v.IncMajor }} {{ $v.Compare (semver "1.2.0") }} {{ $v.LessThan (semver "1.2.0-rc.a") }} {{ eq $v.Minor 2 }} {{ toJson $v }}
{{- range $constraint := list "1.2.3" "1.x" "*" "!=1.2" "!=1.2.3" ">1" ">1.2" "<=1.2" ">= 1.2-0" "~1.2.1" "~1" "^0.2.1" "^0.0" "^1" "1.1 - 1.3" ">1, <1.3 || 0.x" }}
{{ $constraint }}: {{ range list "0.0.1" "0.2.5" "0.3" "1.2.0" "1.2.3" "v1.2.4-gke.1" "1.3.0" "2" }}{{ semverCompare $constraint . }} {{ end }}
{{- end }}
{{- end }}

{{- define "formats" }}
{{ b64enc "é" }} {{ b64dec "w6\nk=" }} {{ b64dec "a!" }} {{ b64dec "abcde" }} {{ b32enc "a" }} {{ b32dec "ME======" }} {{ sha1sum "a" }} {{ sha256sum "a" }} {{ sha512sum "a" }} {{ adler32sum "a" }}
{{ toJson .Values.scalars }} {{ mustToJson "<\u2028\x01\xff" }} {{ toRawJson "<&>" }} {{ mustToRawJson 1e21 }} {{ toJson 1e-7 }} {{ toJson (float64 "NaN") }} {{ mustToPrettyJson (list) }}
{{ toPrettyJson .Values.nested }}
{{ fromJson "{\"a\": 1000000}" }} {{ fromJson "[1]" }} {{ fromJson "" }} {{ fromJson "x" }} {{ fromJsonArray "[1]" }} {{ fromJsonArray "{}" }} {{ mustFromJson "1" }}
{{ fromYaml "a: [on, 1e3]\n2: b" }} {{ fromYaml "" | toJson }} {{ fromYaml "text" }} {{ hasKey (fromYaml "a: b: c") "Error" }} {{ fromYamlArray "- a" }} {{ fromYamlArray "a: b" }}
{{ toYaml .Values.awkward }}
{{ toYaml .Values.scalars }} {{ toYaml nil }} {{ toYaml "a\nb\n" }} {{ toYaml (dict (repeat 130 "k") (list 1)) }}
{{ toYamlPretty (pick .Values "awkward" "million" "nested") }}
{{ toToml .Values.table }}
{{ fromToml "a = 1\n[b]\nc = [1.5, 'x']" }} {{ hasKey (fromToml "=") "Error" }}
{{- end }}

{{- define "addresses" }}
{{ range list "/a/b.c/" "a/../../b.tar.gz" "" "/" }}{{ base . }} {{ dir . }} {{ clean . }} {{ ext . }} {{ isAbs . }} {{ osBase . }} {{ osDir . }} {{ osClean . }} {{ osExt . }} {{ osIsAbs . }} | {{ end }}
{{- range list "HTTPS://me:p%40ss@example.com:8443/a%20b?q=1#top" "example.com:80" "//[::1]:80" "a/b" "file:///etc" "redis://host" }}
{{ urlParse . | toJson }} {{ urlParse . | urlJoin }}
{{- end }}
{{ urlJoin (dict "scheme" "http" "host" "a" "path" "b c") }}
{{- end }}

{{- define "secrets" }}
{{ randAlphaNum 9 | regexMatch "^[[:alnum:]]{9}$" }} {{ randAlpha 9 | regexMatch "^[A-Za-z]{9}$" }} {{ randNumeric 9 | regexMatch "^\\d{9}$" }} {{ randAscii 9 | regexMatch "^[ -~]{9}$" }} {{ randAlpha 0 | quote }}
{{ randBytes 5 | b64dec | len }} {{ randInt 4 5 }} {{ shuffle "abc" | splitList "" | sortAlpha }} {{ uuidv4 | regexMatch "^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$" }}
{{ bcrypt "a" | trunc 7 }} {{ htpasswd "me" "a" | len }} {{ htpasswd "a:b" "c" }} {{ bcrypt (repeat 73 "a") }} {{ derivePassword 1 "long" "password" "user" "example.com" }} {{ derivePassword 1 "x" "" "" "" }}
{{ encryptAES "key" "text" | decryptAES "key" }} {{ decryptAES "key" "R4zYz1IiDUXR79mmOC/jpknOBOW8YbivcHuq67PsJS8=" }} {{ encryptAES "key" "" | quote }} {{ genPrivateKey "x" }}
{{- $ecdsa := genPrivateKey "ecdsa" }}{{ $ed25519 := genPrivateKey "ed25519" }}{{ $ca := genCAWithKey "ca" 1 $ecdsa }}
{{ len $ecdsa }} {{ len $ed25519 }} {{ eq $ca.Key $ecdsa }} {{ eq (buildCustomCert (b64enc $ca.Cert) (b64enc $ca.Key)).Cert $ca.Cert }}
{{- range list (genCA "ca" 1) (genSelfSignedCert "a" nil nil 1) (genSignedCert "a" (list "10.0.0.1") (list "a") 1 $ca) (genSelfSignedCertWithKey "a" nil nil 1 $ed25519) (genSignedCertWithKey "a" nil nil 1 $ca $ecdsa) }}
{{ typeOf . }} {{ splitList "\n" .Cert | first }} {{ splitList "\n" .Key | first }}
{{- end }}
{{- end }}
