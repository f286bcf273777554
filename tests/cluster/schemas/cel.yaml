# CEL on which `check` must agree with the API server, whichever the verdict.

schema:
  type: object
  properties:
    b: {type: boolean}
    i: {type: integer}
    f: {type: number}
    s: {type: string, maxLength: 64}
    q: {x-kubernetes-int-or-string: true}
    d: {type: string, format: duration}
    t: {type: string, format: date}
    "y": {type: string, format: byte}
    l: {type: array, maxItems: 16, items: {type: string, maxLength: 64}}
    set: {type: array, maxItems: 16, items: {type: string}, x-kubernetes-list-type: set}
    m: {type: object, maxProperties: 16, additionalProperties: {type: string, maxLength: 64}}
    o: {type: object, properties: {k: {type: string}}}
    p: {type: object, properties: {k: {type: string}}}
    os: {type: array, items: {type: object, properties: {k: {type: string}}}}
    namespace: {type: string}
    x-y: {type: integer}
    any: {x-kubernetes-preserve-unknown-fields: true}
default:
  {b: true, i: 2, f: 1, s: "é'a", q: 50%, d: 90m, t: "2030-01-31", "y": YQ==, l: [a, b], set: [a, b], m: {a: b}, namespace: "n", x-y: 1}

# Each is the schema's one rule.
compiled:
  - 'self.i'
  - 'self.q'
  - 'self.b'
  - 'self.i > 1.5'
  - 'self.i == 1.0'
  - 'self.i + self.f > 0'
  - 'self.s == null'
  - 'self.o == null'
  - 'self.o == self.p'
  - 'self.o == oldSelf.o'
  - 'self.l == []'
  - 'self.l + [1] == []'
  - 'self.l[0] == self.m.a'
  - "self.l['a'] == ''"
  - "self.o['k'] == ''"
  - "'k' in self.o"
  - 'self.s.size > 0'
  - 'len(self.s) > 0'
  - 'self.s.length() > 0'
  - "self.s.reverse() == ''"
  - 'self.l.sort() == self.l'
  - 'self.l.distinct() == self.l'
  - 'self.l.slice(0, 1) == self.l'
  - 'lists.range(2) == [0, 1]'
  - 'math.abs(self.i) > 0'
  - "base64.encode(b'a') == ''"
  - 'cel.bind(x, self.i, x > 0)'
  - 'self.l.first().hasValue()'
  - 'optional.unwrap([self.?i]) == [1]'
  - "self.?o.k.orValue('') == 'a'"
  - "self.?s == 'a'"
  - "self.?s.orValue('') == oldSelf.?s.orValue('')"
  - 'self.?s == oldSelf.?s'
  - 'self.?o.optFlatMap(o, o.?k).hasValue()'
  - '[?self.?i, 1].size() > 0'
  - "{?'a': self.?i}.size() > 0"
  - '[?self.i].size() > 0'
  - "[1, 'a'].size() > 0"
  - '[1, self.q].size() > 0'
  - "[dyn(1), dyn('a')].size() > 0"
  - "{'a': 1, 'b': 'c'}.size() > 0"
  - '[[], [1]].size() > 0'
  - 'type(self.q) == string'
  - 'type(self.q) in [int, string]'
  - 'type(self.d) == duration'
  - 'type(self.d) == google.protobuf.Duration'
  - 'type(self.i) == dyn'
  - 'type(ip(self.s)) == net.IP'
  - 'self.namespace == self.__namespace__'
  - 'self.x-y == 1'
  - 'self.x__dash__y == 1'
  - 'self.`x-y` == 1'
  - 'has(self.any)'
  - "has(self.m['a'])"
  - 'has(self.m.a)'
  - 'has(self)'
  - 'spec.i > 0'
  - 'self.l.all(self, self.size() > 0)'
  - 'self.l.all(if, true)'
  - 'self.l.all(x, x)'
  - 'self.l.all(x, x, true)'
  - 'self.l.all(x)'
  - 'self.l.map(x, x.k).size() > 0'
  - 'self.s.all(x, true)'
  - 'self.q.all(x, true)'
  - "self.os.all(x, x.kk == '')"
  - 'self.os.all(x, self.os.exists_one(y, x.k == y.k))'
  - 'self.m.transformMapEntry(k, v, {v: k}).size() > 0'
  - 'self.i > 0 and self.b'
  - 'self.i = 1'
  - 'self.i == 1u'
  - 'self.i == 9223372036854775808'
  - 'self.i == -9223372036854775808'
  - 'self.f == 1.'
  - 'self.f == .5e1'
  - 'self.i == 0x1F'
  - '!-self.i'
  - '!!self.i == 1'
  - "self.l == ['a',]"
  - "self.s.contains('a',)"
  - 'self.b ? self.i : self.s'
  - 'self.b ? true : self.b ? false : true'
  - |-
    self.s.matches('\d')
  - |-
    self.s.matches(r'\d')
  - "self.s.matches('(?!a)')"
  - "matches(self.s, '(')"
  - "self.s.find('(') == ''"
  - 'self.s == """a"b"""'
  - |-
    self.y == b'\xff'
  - "self.y == 'a'"
  - "self.d > duration('1d')"
  - "self.d > '1h'"
  - "self.t > timestamp('2030-01-01')"
  - 'self.t - self.t > self.d'
  - "int('a') > 0"
  - "'%d'.format([self.s]) == ''"
  - "'%s %s'.format([self.s]) == ''"
  - "'%s %.2f%%'.format([self.s, self.f]) == ''"
  - "'%s'.format([self.o]) == ''"
  - "quantity(self.s) > quantity('1')"
  - "quantity(self.s) == quantity('1')"
  - "quantity(self.s) != quantity('1')"
  - 'quantity(self.s).sign() > 0'
  - 'sign(quantity(self.s)) > 0'
  - "quantity('nonsense').isInteger()"
  - "url(self.s).getHost() == 'a'"
  - 'url(self.s).getHost() == url(self.s).getHostname()'
  - 'semver(self.s, true).major() > 0'
  - 'ip.isCanonical(self.s)'
  - 'cidr(self.s).ip().family() == 4'
  - "format.named('uuid').value().validate(self.s).hasValue()"
  - 'format.dns1123label().validate(self.s).hasValue()'
  - "string(self.i) + self.s == 'a'"
  - "self.s.split(',').all(x, x.matches('^a'))"
  - "self.l.map(x, x).join(',') == 'a'"
  - "self.l.join(',') == 'a'"
  - "self.m.all(k, k.matches('^a'))"
  - "self.s.replace('', self.s).contains(self.s)"

# With the default, so that the rule runs too.
evaluated:
  - 'self.i == 2'
  - 'self.i == 3'
  - "self.p.k == ''"
  - "self.p.k == '' || true"
  - "self.?p.k.orValue('a') == 'a'"
  - 'self.?p.?k.hasValue()'
  - '!!self.b'
  - 'self.f * 0.5 == 0.5'
  - 'self.s.size() == 3'
  - |-
    self.s == "é\'\x61"
  - |-
    self.s.matches('^\\w+')
  - "self.s.charAt(0) == 'é'"
  - "self.s.indexOf('a') == 2"
  - |-
    self.s.substring(1, 2) == "'"
  - |-
    self.s.upperAscii() == "é'A"
  - "self.s.substring(9) == ''"
  - "type(self.q) == string && self.q.endsWith('%')"
  - "type(self.q) == int || self.q.endsWith('!')"
  - 'self.q > 0'
  - 'self.q == 50'
  - "self.namespace == 'n' && self.x__dash__y == 1"
  - 'self.l.all(i, x, i < 1)'
  - "self.l.exists(x, int(x) > 0 || x == 'b')"
  - "self.l[2] == ''"
  - "self.m.transformMap(k, v, v + k) == {'a': 'ba'}"
  - "self.m.transformMapEntry(k, v, {v: k}) == {'a': 'b'}"
  - "self.l.filter(x, x != 'a').map(x, x + x) == ['bb']"
  - 'self.l.exists_one(x, true)'
  - 'self.i / 0 == 0'
  - 'self.i * 9223372036854775807 > 0'
  - 'self.i < 2.5'
  - "self.d == duration('1h30m')"
  - 'self.d.getMinutes() == 90'
  - 'self.d.getSeconds() == 5400'
  - "string(self.d) == '5400s'"
  - 'self.t.getFullYear() == 2030 && self.t.getMonth() == 0'
  - "self.t.getHours('+01:00') == 1"
  - 'self.t + self.d < self.t'
  - "self.y == b'a'"
  - "string(self.f) == '1'"
  - "'%s is %d'.format([self.namespace, self.i]) == 'n is 2'"
  - "quantity('1Gi').isGreaterThan(quantity('1G'))"
  - "quantity('1Gi') == quantity('1024Mi')"
  - "quantity('500m').add(1).asApproximateFloat() == 1.5"
  - 'quantity(self.s).isInteger()'
  - "isQuantity('1e3') && !isQuantity('1 Gi')"
  - "isURL('/a') && !isURL('example.com')"
  - "url('https://a.example:8/b?c=d').getQuery() == {'c': ['d']}"
  - "ip('::1').isLoopback() && !isIP('01.2.3.4')"
  - "cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16')"
  - "semver('1.2.3').isLessThan(semver('1.10.0'))"
  - "semver('v1.2', true).minor() == 2"
  - "format.dns1123Label().validate('A').hasValue()"
  - "!format.dns1123Label().validate('a').hasValue()"
  - "sets.intersects(self.l, ['b'])"
  - "self.l.isSorted() && self.l.max() == 'b' && [1, 2].sum() == 3"
  - "self.set == ['b', 'a']"
  - "bool('true')"
  - "int('12') + int(1.9) == 13"
  - "'a,b'.split(',', 1) == ['a,b']"
  - "'aa'.replace('a', 'b', 1) == 'ba'"
  - "'a1b22'.findAll('[0-9]+') == ['1', '22']"
  - "['b', 'a'] == self.set"
  - "self.l == ['b', 'a']"
  - "(self.set + ['a']).size() == 2"
  - 'int(self.t) % 86400 == 0'
  - "url('https://a.example:443').getPort() == '443'"
  - "url('/a').getHost() == ''"
  - "url('http://a.example').getScheme() == 'https'"
  - "!format.named('unknown').hasValue()"
  - "'%f'.format([self.f]) == '1.000000'"
  - "bool('tRue')"
