use std::fmt::{Display, Write};

/// Turns anything into one token of a subject, as Sluice does with a table's name.
///
/// Each byte of `.`, `*`, `>`, `%`, white space and control characters becomes `%XX`. Empty text is `%`.
pub fn token(text: impl Display) -> String {
    let mut token = String::new();
    for c in text.to_string().chars() {
        if matches!(c, '.' | '*' | '>' | '%') || c.is_whitespace() || c.is_control() {
            for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                write!(token, "%{byte:02X}").expect("a String takes any text");
            }
        } else {
            token.push(c);
        }
    }
    if token.is_empty() { "%".into() } else { token }
}
