# Each line of each template in _cases.tpl and _functions.tpl is compared with what Helm makes of it.
apiVersion: v2
name: language
version: 1.2.3-rc.1+build
appVersion: 1.10
description: >
  Go's template language,
  and every function.
keywords: [one, two]
maintainers: [{name: Someone, email: someone@example.com}]
annotations: {example.com/count: 3}
kubeVersion: ">= 1.20.0-0"
