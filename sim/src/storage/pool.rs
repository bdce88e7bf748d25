use std::{borrow::Cow, slice, sync::Arc};

/// Shorter texts cost more to look up than they save.
const SHARED_FROM: usize = 128;
/// Longer texts are shared in chunks. Release records that differ from cluster to cluster still
/// begin with the same chart.
const CHUNK: usize = 2048;
const FIRST_SWEEP_AT: usize = 1 << 20;

/// Bytes that may be shared, in whole or in part. A clone costs a reference count.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Text {
    Short(Arc<[u8]>),
    Long(Arc<Box<[Arc<[u8]>]>>),
}

impl Text {
    fn chunks(&self) -> &[Arc<[u8]>] {
        match self {
            Self::Short(text) => slice::from_ref(text),
            Self::Long(chunks) => chunks,
        }
    }

    pub fn len(&self) -> usize {
        let chunks = self.chunks();
        (chunks.len() - 1) * CHUNK + chunks[chunks.len() - 1].len()
    }

    /// At least the first 2 KiB.
    pub fn start(&self) -> &[u8] {
        &self.chunks()[0]
    }

    pub fn bytes(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Short(text) => Cow::Borrowed(text),
            Self::Long(chunks) => Cow::Owned(chunks.concat()),
        }
    }

    pub fn is(&self, bytes: &[u8]) -> bool {
        self.len() == bytes.len()
            && (self.chunks().iter().zip(bytes.chunks(CHUNK))).all(|(own, other)| **own == *other)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        for chunk in self.chunks() {
            out.extend_from_slice(chunk);
        }
    }
}

/// Keeps one copy of each text, across all objects and clusters of a simulation.
#[derive(Default)]
pub(crate) struct Pool {
    #[expect(clippy::disallowed_types, reason = "nothing depends on its order")]
    chunks: std::collections::HashSet<Arc<[u8]>, foldhash::fast::FixedState>,
    bytes: usize,
    bytes_after_sweep: usize,
}

impl Pool {
    pub fn share(&mut self, text: &[u8]) -> Text {
        if text.len() <= CHUNK {
            return Text::Short(self.share_chunk(text));
        }
        let chunks = text.chunks(CHUNK).map(|chunk| self.share_chunk(chunk));
        Text::Long(Arc::new(chunks.collect()))
    }

    fn share_chunk(&mut self, chunk: &[u8]) -> Arc<[u8]> {
        if chunk.len() < SHARED_FROM {
            return chunk.into();
        }
        if let Some(known) = self.chunks.get(chunk) {
            return known.clone();
        }
        if self.bytes > FIRST_SWEEP_AT + 2 * self.bytes_after_sweep {
            self.sweep();
        }
        let chunk = Arc::<[u8]>::from(chunk);
        self.bytes += chunk.len();
        self.chunks.insert(chunk.clone());
        chunk
    }

    fn sweep(&mut self) {
        self.chunks.retain(|chunk| Arc::strong_count(chunk) > 1);
        self.bytes = self.chunks.iter().map(|chunk| chunk.len()).sum();
        self.bytes_after_sweep = self.bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_texts_in_use_and_forgets_the_rest() {
        let mut pool = Pool::default();
        let kept = pool.share(&[b'x'; 1000]);
        for number in 0..5000 {
            pool.share(format!("{number:2000}").as_bytes());
        }
        assert!(std::ptr::eq(
            kept.start(),
            pool.share(&[b'x'; 1000]).start()
        ));
        assert!(pool.bytes < 2 * FIRST_SWEEP_AT);
    }

    #[test]
    fn texts_that_begin_alike_share_their_beginning() {
        let mut pool = Pool::default();
        let [one, other] = ["one", "other"].map(|end| format!("{:5000}{end}", "").into_bytes());
        let [shared_one, shared_other] = [&one, &other].map(|text| pool.share(text));
        assert!(std::ptr::eq(shared_one.start(), shared_other.start()));
        assert_eq!(shared_other.bytes(), other);
        assert!(shared_one.is(&one) && !shared_one.is(&other));
    }
}
