//! Messages are lists of 32-bit words in the host's byte order. `cpp/Wire.h` is the other end.

/// Changes with the layout of any message.
pub(crate) const VERSION: u32 = 5;

/// Stands for no node, name, block or object.
pub(crate) const NONE: u32 = u32::MAX;

/// A request is not as `cpp/` writes them.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the plugin's request is malformed")]
pub(crate) struct Malformed;

pub(crate) type Result<T> = std::result::Result<T, Malformed>;

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub(crate) &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn word(&mut self) -> Result<u32> {
        let (word, rest) = self.0.split_first_chunk().ok_or(Malformed)?;
        self.0 = rest;
        Ok(u32::from_ne_bytes(*word))
    }

    #[inline]
    pub(crate) fn optional(&mut self) -> Result<Option<u32>> {
        Ok(Some(self.word()?).filter(|&word| word != NONE))
    }

    #[inline]
    pub(crate) fn flag(&mut self) -> Result<bool> {
        Ok(self.word()? != 0)
    }

    #[inline]
    pub(crate) fn wide(&mut self) -> Result<u64> {
        Ok(u64::from(self.word()?) | u64::from(self.word()?) << 32)
    }

    /// The length of a list. Each item has at least a word.
    #[inline]
    pub(crate) fn length(&mut self) -> Result<usize> {
        Some(self.word()? as usize).filter(|&it| it <= self.0.len() / 4).ok_or(Malformed)
    }

    pub(crate) fn list<T, List: FromIterator<T>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<List> {
        (0..self.length()?).map(|_| item(self)).collect()
    }

    pub(crate) fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or(Malformed)
    }

    pub(crate) fn text(&mut self) -> Result<&'a str> {
        let length = self.word()? as usize;
        let padded = self.bytes(length.checked_next_multiple_of(4).ok_or(Malformed)?)?;
        str::from_utf8(&padded[..length]).map_err(|_| Malformed)
    }
}

#[derive(Default)]
pub(crate) struct Writer(pub(crate) Vec<u8>);

impl Writer {
    #[inline]
    pub(crate) fn word(&mut self, word: u32) {
        self.0.extend(word.to_ne_bytes());
    }

    pub(crate) fn list<'a, T>(&mut self, items: &'a [T], mut item: impl FnMut(&mut Self, &'a T)) {
        self.word(items.len() as u32);
        items.iter().for_each(|it| item(self, it));
    }

    pub(crate) fn text(&mut self, text: &str) {
        self.bytes(text.as_bytes());
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        self.word(bytes.len() as u32);
        self.0.extend(bytes);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
    }
}
