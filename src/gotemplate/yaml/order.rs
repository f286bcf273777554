//! The order in which go-yaml writes keys: letters after all else, and runs of digits by their value.

/// Whether `a` comes before `b`. From v3 on, a letter comes first where it follows a digit.
pub fn is_before(a: &str, b: &str, is_v3: bool) -> bool {
    let Some(((at, ours), theirs)) = a.char_indices().zip(b.chars()).find(|((_, ours), theirs)| ours != theirs) else {
        return a.len() < b.len();
    };
    let shared_digits = || a[..at].bytes().rev().take_while(u8::is_ascii_digit);
    match (ours.is_alphabetic(), theirs.is_alphabetic()) {
        (true, true) => return ours < theirs,
        (false, false) => {}
        (is_ours, _) => return is_ours == (is_v3 && shared_digits().next().is_some()),
    }
    // A zero in the middle of a number counts, though a leading one does not.
    let start = i64::from((ours == '0' || theirs == '0') && shared_digits().any(|digit| digit != b'0'));
    let number = |key: &str| {
        let digits = key[at..].bytes().take_while(u8::is_ascii_digit);
        digits.fold((start, 0), |(sum, count), it| (sum.wrapping_mul(10).wrapping_add((it - b'0').into()), count + 1))
    };
    (number(a), ours) < (number(b), theirs)
}

/// A merge sort. The order is not a total one, for which the standard library's sorts may panic.
pub fn sort<T>(mut items: Vec<T>, is_before: &impl Fn(&T, &T) -> bool) -> Vec<T> {
    if items.is_sorted_by(|a, b| !is_before(b, a)) {
        return items;
    }
    let mut merged = Vec::with_capacity(items.len());
    let mut later = sort(items.split_off(items.len() / 2), is_before).into_iter().peekable();
    for item in sort(items, is_before) {
        merged.extend(std::iter::from_fn(|| later.next_if(|next| is_before(next, &item))));
        merged.push(item);
    }
    merged.extend(later);
    merged
}
