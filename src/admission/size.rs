//! Whether a patch might take a pod past what etcd stores, and so get it refused.

/// etcd's default `--max-request-bytes`.
const ETCD_LIMIT: usize = 3 << 19;
/// For the review around the pod, and for what the API server has yet to add.
const SLACK: usize = 8 << 10;

pub fn may_overflow(review: &[u8], patch: usize) -> bool {
    // Measuring takes three times as long as the rest of a large review, and a pod is never longer than its review.
    review.len() + patch + SLACK > ETCD_LIMIT && Size::of(review).may_overflow_with(patch)
}

/// Bounds on the size of a pod as it is stored, in protobuf.
struct Size {
    /// Its string values, which protobuf holds as they are.
    least: usize,
    /// Its JSON with the escapes undone, less the brackets of its lists.
    most: usize,
}

impl Size {
    fn of(review: &[u8]) -> Self {
        let (mut size, mut rest, mut string) = (Self { least: 0, most: 0 }, review, None);
        while let [byte, after @ ..] = rest {
            let (read, stored) = match (byte, after) {
                (b'\\', [b'u', b'0', b'0', b'0'..=b'7', ..]) => (6, 1),
                (b'\\', [b'u', ..]) => (6, 3),
                (b'\\', _) => (2, 1),
                (b'[' | b']', _) if string.is_none() => (1, 0),
                _ => (1, 1),
            };
            size.most += stored;
            string = match (byte, string) {
                (b'"', None) => Some(0),
                (b'"', Some(length)) => {
                    size.least += if after.first() == Some(&b':') { 0 } else { length };
                    None
                }
                (_, length) => length.map(|length| length + stored),
            };
            rest = rest.get(read..).unwrap_or_default();
        }
        size
    }

    /// A pod that is past the limit anyway is either refused without us, or in a cluster with a higher one.
    fn may_overflow_with(self, patch: usize) -> bool {
        self.least <= ETCD_LIMIT + SLACK && self.most + patch + SLACK > ETCD_LIMIT
    }
}
