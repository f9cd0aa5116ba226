//! Reads the JSON that Sluice makes of a `with` block.

const MAX_DEPTH: usize = 128;

pub enum Json {
    Null,
    Bool(bool),
    /// Kept as text, so that no digit is lost.
    Number(String),
    Text(String),
    List(Vec<Json>),
    Mapping(Vec<(String, Json)>),
}

/// Gives `None` for text that is not JSON or is nested too deep.
pub fn parse(text: &str) -> Option<Json> {
    Parser(text).value(0)
}

struct Parser<'a>(&'a str);

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn take(&mut self, size: usize) -> Option<&str> {
        let (taken, rest) = self.0.split_at_checked(size)?;
        self.0 = rest;
        Some(taken)
    }

    fn value(&mut self, depth: usize) -> Option<Json> {
        Some(match () {
            _ if depth > MAX_DEPTH => return None,
            _ if self.eat("null") => Json::Null,
            _ if self.eat("true") => Json::Bool(true),
            _ if self.eat("false") => Json::Bool(false),
            _ if self.eat("\"") => Json::Text(self.text()?),
            _ if self.eat("[") => Json::List(self.items("]", |p| p.value(depth + 1))?),
            _ if self.eat("{") => Json::Mapping(self.items("}", |p| p.entry(depth + 1))?),
            _ => Json::Number(self.number()?),
        })
    }

    fn items<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            (items.is_empty() || self.eat(",")).then_some(())?;
            items.push(item(self)?);
        }
        Some(items)
    }

    fn entry(&mut self, depth: usize) -> Option<(String, Json)> {
        let key = self.eat("\"").then(|| self.text())??;
        Some((key, self.eat(":").then(|| self.value(depth))??))
    }

    fn number(&mut self) -> Option<String> {
        self.0 = self.0.trim_start();
        let size = self.0.bytes().take_while(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte)).count();
        self.take(size).filter(|number| !number.is_empty()).map(String::from)
    }

    /// Reads a string from after its opening quote.
    fn text(&mut self) -> Option<String> {
        let mut text = String::new();
        loop {
            text += self.take(self.0.find(['"', '\\'])?)?;
            if self.take(1)? == "\"" {
                return Some(text);
            }
            text.push(self.escape()?);
        }
    }

    fn escape(&mut self) -> Option<char> {
        Some(match self.take(1)? {
            "b" => '\u{8}',
            "f" => '\u{c}',
            "n" => '\n',
            "r" => '\r',
            "t" => '\t',
            "u" => {
                let first = self.code_unit()?;
                let is_pair = (0xD800..0xDC00).contains(&first) && self.eat("\\u");
                let second = if is_pair { self.code_unit() } else { None };
                char::decode_utf16([first].into_iter().chain(second)).next()?.ok()?
            }
            other => other.chars().next()?,
        })
    }

    fn code_unit(&mut self) -> Option<u16> {
        u16::from_str_radix(self.take(4)?, 16).ok()
    }
}
