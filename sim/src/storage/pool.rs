use std::sync::Arc;

/// Shorter texts cost more to look up than they save.
const SHARED_FROM: usize = 256;
const FIRST_SWEEP_AT: usize = 1 << 20;

/// Keeps one copy of each long text, across all objects and clusters of a simulation.
#[derive(Default)]
pub(crate) struct Pool {
    #[expect(clippy::disallowed_types, reason = "nothing depends on its order")]
    texts: std::collections::HashSet<Arc<[u8]>>,
    bytes: usize,
    bytes_after_sweep: usize,
}

impl Pool {
    pub fn share(&mut self, text: &[u8]) -> Arc<[u8]> {
        if text.len() < SHARED_FROM {
            return text.into();
        }
        if let Some(known) = self.texts.get(text) {
            return known.clone();
        }
        if self.bytes > FIRST_SWEEP_AT + 2 * self.bytes_after_sweep {
            self.sweep();
        }
        let text = Arc::<[u8]>::from(text);
        self.bytes += text.len();
        self.texts.insert(text.clone());
        text
    }

    fn sweep(&mut self) {
        self.texts.retain(|text| Arc::strong_count(text) > 1);
        self.bytes = self.texts.iter().map(|text| text.len()).sum();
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
        for number in 0..1000 {
            pool.share(format!("{number:10000}").as_bytes());
        }
        assert!(Arc::ptr_eq(&kept, &pool.share(&[b'x'; 1000])));
        assert!(pool.bytes < 2 * FIRST_SWEEP_AT);
    }
}
