//! Random CEL, most of which has the right types.

use crate::faults::dice::Dice;

/// A letter for each type: bool, int, float, string, duration, timestamp, int or string, a list of strings (`l`) or of
/// ints (`n`), and a map of strings. In a form, `<s>` is any expression of that type.
const FORMS: &[(char, &str)] = &[
    (
        'b',
        "<b> && <b>; (<b> || <b>); !(<b>); (<b> ? <b> : <b>); <i> < <i>; <i> == <i>; <f> >= <i>; <s> == <s>; \
         <s> != <s>; <s> < <s>; <s> in <l>; <s> in <m>; <i> in <n>; <s>.startsWith(<s>); <s>.contains(<s>); \
         <s>.matches('^[a-z]+$'); <s>.endsWith('a'); <l> == <l>; <m> == <m>; <l>.all(x, x != <s>); \
         <l>.exists(x, x.contains(<s>)); <l>.exists_one(x, <b>); <n>.all(x, <n>.exists(y, x == y)); \
         <m>.all(k, k.matches('^a') && <b>); <m>.all(k, v, v.size() > 0 || v == <s>); <l>.all(i, v, i < <i> || v == <s>); \
         <n>.isSorted(); <l>.isSorted(); sets.contains(<l>, <l>); sets.equivalent(<n>, <n>); isURL(<s>); isIP(<s>); \
         isQuantity(<s>); (!isQuantity(<s>) || quantity('1Gi').isGreaterThan(quantity('1Mi'))); isCIDR(<s>); isSemver(<s>); \
         <d> < <d>; <t> + <d> > <t>; (type(<q>) == string); <q> == <i>; <q> != <s>; <q> > 0; \
         format.dns1123Label().validate(<s>).hasValue(); <m>[?'a'].hasValue(); <l>[?0].optMap(x, x == <s>).orValue(true); \
         cidr('10.0.0.0/8').containsIP(<s>); true",
    ),
    (
        'i',
        "1; 0; 7; (<i> + <i>); (<i> * <i>); (<i> / <i>); (<i> % 2); size(<s>); <l>.size(); size(<m>); <n>.sum(); \
         <n>.max(); <n>[0]; <s>.indexOf(<s>); <l>.indexOf(<s>); int(<f>); <d>.getHours(); <t>.getFullYear()",
    ),
    ('f', "0.5; (<f> * <f>); (<f> + 1.0); double(<i>)"),
    (
        's',
        "'a'; ''; 'abc-1'; 'é\\''; (<s> + <s>); <s>.lowerAscii(); <s>.trim(); <s>.replace('a', <s>); <s>.substring(1); \
         <l>[0]; <m>['a']; <m>.a; <l>.join(','); string(<i>); (<b> ? <s> : <s>); <m>[?'b'].orValue(<s>); \
         <s>.find('[0-9]+'); '%s-%d'.format([<s>, <i>]); <l>.min(); <s>.charAt(0)",
    ),
    ('d', "duration('1h'); (<d> + <d>); (<t> - <t>)"),
    ('t', "timestamp('2030-01-01T00:00:00Z')"),
    ('q', "dyn(<s>); dyn(<i>)"),
    (
        'l',
        "['a', 'b']; [<s>]; (<l> + <l>); <s>.split(','); <s>.split('-', 2); <l>.filter(x, x != <s>); <l>.map(x, x + <s>); \
         <m>.map(k, k); <m>.transformList(k, v, v); <s>.findAll('a')",
    ),
    ('n', "[1, 2]; [<i>, <i>]; <l>.map(x, size(x)); <n>.filter(x, x > <i>); <n>.map(x, <b>, x + 1)"),
    ('m', "{'a': 'b'}; {'a': <s>}; <m>.transformMap(k, v, v + <s>)"),
];

/// An expression of a type, which may use these reads of `self`, each with its type.
pub fn of_type(mut wanted: char, reads: &[(String, char)], depth: u64, dice: &mut Dice) -> String {
    if dice.one_in(60) {
        wanted = dice.pick(FORMS).unwrap().0;
    }
    let fitting: Vec<_> = reads.iter().filter(|(_, kind)| *kind == wanted).collect();
    if let Some((read, _)) = dice.pick(&fitting).filter(|_| depth == 0 || !dice.one_in(3)) {
        return if dice.one_in(8) { read.replacen("self", "oldSelf", 1) } else { read.clone() };
    }
    let all = FORMS.iter().find(|(kind, _)| *kind == wanted).unwrap().1.split("; ");
    let is_leaf = |form: &&str| FORMS.iter().all(|(kind, _)| !form.contains(&format!("<{kind}>")));
    let forms: Vec<_> = all.filter(|form| depth > 0 || is_leaf(form)).collect();
    let mut text = dice.pick(&forms).map_or("dyn(1)", |form| form).to_owned();
    for (kind, _) in FORMS {
        let hole = format!("<{kind}>");
        while text.contains(&hole) {
            text = text.replacen(&hole, &of_type(*kind, reads, depth - 1, dice), 1);
        }
    }
    text
}
