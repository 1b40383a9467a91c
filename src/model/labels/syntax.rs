//! What the API server accepts as a label key or value.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is empty")]
    Empty,
    #[error("it is longer than 63 characters")]
    TooLong,
    #[error("it may hold only letters, digits, '-', '_' and '.'")]
    Character,
    #[error("it must start and end with a letter or digit")]
    Edge,
    #[error("the part before '/' must be a lower-case DNS name")]
    Prefix,
}

/// The empty string is a valid value.
pub fn check_value(value: &str) -> Result<(), Error> {
    if value.is_empty() { Ok(()) } else { check_name(value) }
}

/// A value that is not empty, as the name of a pool or a zone must be.
pub fn check_name(name: &str) -> Result<(), Error> {
    if name.is_empty() {
        Err(Error::Empty)
    } else if name.len() > 63 {
        Err(Error::TooLong)
    } else if !name.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_' | b'.')) {
        Err(Error::Character)
    } else if !has_plain_edges(name) {
        Err(Error::Edge)
    } else {
        Ok(())
    }
}

pub fn check_key(key: &str) -> Result<(), Error> {
    match key.split_once('/') {
        Some((prefix, name)) if is_dns_name(prefix) => check_name(name),
        Some(_) => Err(Error::Prefix),
        None => check_name(key),
    }
}

pub fn is_dns_name(name: &str) -> bool {
    let allowed = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-';
    name.len() <= 253 && name.split('.').all(|part| has_plain_edges(part) && part.bytes().all(allowed))
}

fn has_plain_edges(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(plain) && text.ends_with(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_what_kubernetes_accepts() {
        for value in ["", "1.10", "m6id.24xlarge", "A_b-c", &"x".repeat(63)] {
            assert_eq!(check_value(value), Ok(()), "{value}");
        }
        assert_eq!(check_key("karpenter.k8s.aws/instance-generation"), Ok(()));
    }

    #[test]
    fn rejects_with_the_cause() {
        assert_eq!(check_value("-1"), Err(Error::Edge));
        assert_eq!(check_value("a, b"), Err(Error::Character));
        assert_eq!(check_value(&"x".repeat(64)), Err(Error::TooLong));
        assert_eq!(check_key("Example.com/a"), Err(Error::Prefix));
        assert_eq!(check_key("/a"), Err(Error::Prefix));
        assert_eq!(check_key("a.io/b/c"), Err(Error::Character));
        assert_eq!(check_key("a.io/"), Err(Error::Empty));
    }
}
