//! Go's maps: shared by reference, and changed in place by `set` and `merge`.
//!
//! A map made from JSON is unpacked one level at a time, when it is first looked into. Copying a
//! chart's defaults therefore costs only as much as the templates read of them.

use std::cell::Cell;
use std::cmp::Ordering;

use super::{Numbers, Value, Watch};
use crate::template::error::Result;
use crate::template::heap::Heap;

type JsonMap = serde_json::Map<String, serde_json::Value>;

#[derive(Clone, Copy)]
pub(crate) struct Map<'a> {
    data: &'a Data<'a>,
    pub kind: MapKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MapKind {
    Any,
    /// Helm's own name for [`MapKind::Any`], which adds methods.
    Values,
    Strings,
    Files,
}

impl MapKind {
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Any => "map[string]interface {}",
            Self::Values => "common.Values",
            Self::Strings => "map[string]string",
            Self::Files => "engine.files",
        }
    }

    /// What a missing key gives.
    pub fn zero<'a>(self) -> Value<'a> {
        match self {
            Self::Any | Self::Values => Value::Nil,
            Self::Strings => Value::Str(b""),
            Self::Files => Value::Bytes(b""),
        }
    }
}

/// A key, with its first bytes as a number that settles most comparisons.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub prefix: u64,
    pub bytes: &'a [u8],
}

impl<'a> Key<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let prefix = match bytes.first_chunk() {
            Some(chunk) => u64::from_be_bytes(*chunk),
            None => (0..)
                .zip(bytes)
                .fold(0, |sum, (at, &b)| sum | u64::from(b) << (56 - 8 * at)),
        };
        Self { prefix, bytes }
    }

    #[inline]
    fn suffix(self) -> Option<u64> {
        self.bytes.last_chunk().copied().map(u64::from_be_bytes)
    }

    #[inline]
    fn compare(self, other: Key<'_>) -> Ordering {
        self.prefix
            .cmp(&other.prefix)
            .then_with(|| match (self.bytes.len(), other.bytes.len()) {
                (a @ ..=8, b) | (a, b @ ..=8) => a.cmp(&b),
                (a @ ..=16, b) if a == b => self.suffix().cmp(&other.suffix()),
                _ => self.bytes[8..].cmp(&other.bytes[8..]),
            })
    }
}

type Entry<'a> = (Key<'a>, Value<'a>);

#[derive(Clone, Copy)]
struct Packed<'a> {
    json: &'a JsonMap,
    numbers: Numbers,
    without_nulls: bool,
}

#[derive(Clone)]
struct Data<'a> {
    heap: &'a Heap,
    packed: Cell<Option<Packed<'a>>>,
    /// Sorted by key, up to `len`.
    cells: Cell<&'a [Cell<Entry<'a>>]>,
    len: Cell<u32>,
    nil: bool,
    watch: Option<&'a Watch>,
}

impl<'a> Data<'a> {
    fn empty(heap: &'a Heap) -> Self {
        let (packed, cells, len) = Default::default();
        Self {
            heap,
            packed,
            cells,
            len,
            nil: false,
            watch: None,
        }
    }

    fn into_map(self) -> Map<'a> {
        Map {
            data: self.heap.put(self),
            kind: MapKind::Any,
        }
    }
}

impl<'a> Map<'a> {
    pub fn new(heap: &'a Heap) -> Self {
        Data::empty(heap).into_map()
    }

    /// A nil map: empty, `null` in JSON, and not to be written to.
    pub fn nil(heap: &'a Heap) -> Self {
        Data {
            nil: true,
            ..Data::empty(heap)
        }
        .into_map()
    }

    /// An empty map that reports reads to `watch`, as its copies will.
    pub fn watched(heap: &'a Heap, watch: &'a Watch) -> Self {
        Data {
            watch: Some(watch),
            ..Data::empty(heap)
        }
        .into_map()
    }

    pub fn from_json(heap: &'a Heap, json: &'a JsonMap, numbers: Numbers) -> Self {
        let packed = Cell::new(Some(Packed {
            json,
            numbers,
            without_nulls: false,
        }));
        Data {
            packed,
            ..Data::empty(heap)
        }
        .into_map()
    }

    /// A map of `entries`, in any order. Of equal keys the last wins.
    pub fn from_entries(
        heap: &'a Heap,
        entries: impl IntoIterator<Item = (&'a [u8], Value<'a>)>,
    ) -> Self {
        let map = Self::new(heap);
        map.extend(entries);
        map
    }

    pub fn extend(self, entries: impl IntoIterator<Item = (&'a [u8], Value<'a>)>) {
        let entries = entries.into_iter();
        self.reserve(self.cells().len() + entries.size_hint().0);
        entries.for_each(|(key, value)| self.insert(key, value));
    }

    pub fn with_kind(self, kind: MapKind) -> Self {
        Self { kind, ..self }
    }

    pub fn is_nil(self) -> bool {
        self.data.nil
    }

    /// Whether both refer to one map.
    pub fn is(self, other: Self) -> bool {
        std::ptr::eq(self.data, other.data)
    }

    pub fn len(self) -> usize {
        match self.data.packed.get() {
            Some(packed) if !packed.without_nulls => packed.json.len(),
            _ => self.cells().len(),
        }
    }

    #[inline]
    fn cells(self) -> &'a [Cell<Entry<'a>>] {
        if let Some(packed) = self.data.packed.get() {
            self.unpack(packed);
        }
        &self.data.cells.get()[..self.data.len.get() as usize]
    }

    fn unpack(
        self,
        Packed {
            json,
            numbers,
            without_nulls,
        }: Packed<'a>,
    ) {
        self.data.packed.set(None);
        self.reserve(json.len());
        for (key, value) in json {
            let value = Value::from_json(self.data.heap, value, numbers);
            match value {
                Value::Nil if without_nulls => continue,
                Value::Map(map) if without_nulls => map.remove_nulls(),
                _ => {}
            }
            self.insert(key.as_bytes(), value);
        }
    }

    pub fn reserve(self, capacity: usize) {
        let old = self.data.cells.get();
        if capacity > old.len() {
            let blank = (
                Key {
                    prefix: 0,
                    bytes: &[],
                },
                Value::Nil,
            );
            let cell = |at| Cell::new(old.get(at).map_or(blank, Cell::get));
            self.data.cells.set(self.data.heap.slice(capacity, cell));
        }
    }

    #[inline]
    fn find(cells: &[Cell<Entry<'a>>], key: Key<'_>) -> std::result::Result<usize, usize> {
        let mut at = cells.partition_point(|cell| cell.get().0.prefix < key.prefix);
        let mut end = cells.len();
        // Few keys share a prefix, so the first is usually the one.
        let mut probe = at;
        while at < end {
            match cells[probe].get().0.compare(key) {
                Ordering::Equal => return Ok(probe),
                Ordering::Less => at = probe + 1,
                Ordering::Greater => end = probe,
            }
            probe = at.midpoint(end);
        }
        Err(at)
    }

    #[inline]
    pub fn get_key(self, key: Key<'_>) -> Option<Value<'a>> {
        if let Some(watch) = self.data.watch {
            watch.see(key.bytes);
        }
        let cells = self.cells();
        Self::find(cells, key).ok().map(|at| cells[at].get().1)
    }

    pub fn get(self, key: impl AsRef<[u8]>) -> Option<Value<'a>> {
        self.get_key(Key::new(key.as_ref()))
    }

    /// The map at a dotted path below this one.
    pub fn table(self, path: &[u8]) -> Option<Self> {
        path.split(|&byte| byte == b'.')
            .try_fold(self, |map, key| map.get(key)?.as_map())
    }

    /// The value at a dotted path below this one, unless it is a map.
    pub fn leaf(self, path: &[u8]) -> Option<Value<'a>> {
        let value = match memchr::memrchr(b'.', path) {
            Some(dot) => self.table(&path[..dot])?.get(&path[dot + 1..]),
            None => self.get(path),
        };
        value.filter(|value| value.as_map().is_none())
    }

    pub fn insert(self, key: &'a [u8], value: Value<'a>) {
        let key = Key::new(key);
        let cells = self.cells();
        let len = cells.len();
        let place = match cells.last() {
            Some(last) if last.get().0.compare(key).is_ge() => Self::find(cells, key),
            _ => Err(len),
        };
        let at = match place {
            Ok(at) => return cells[at].set((key, value)),
            Err(at) => at,
        };
        if len == self.data.cells.get().len() {
            self.reserve(2 * len + 2);
        }
        self.data.len.set(len as u32 + 1);
        self.data.heap.owe((len - at) / 8);
        self.cells()[at..]
            .iter()
            .fold((key, value), |entry, cell| cell.replace(entry));
    }

    pub fn remove(self, key: &[u8]) {
        let cells = self.cells();
        if let Ok(at) = Self::find(cells, Key::new(key)) {
            self.data.heap.owe((cells.len() - at) / 8);
            cells[at..]
                .windows(2)
                .for_each(|pair| pair[0].set(pair[1].get()));
            self.data.len.set(cells.len() as u32 - 1);
        }
    }

    /// Removes the nulls from this map and from the maps below it, but not from those in lists.
    pub fn remove_nulls(self) {
        if let Some(packed) = self.data.packed.get() {
            return self.data.packed.set(Some(Packed {
                without_nulls: true,
                ..packed
            }));
        }
        for (key, value) in self.entries() {
            match value {
                Value::Nil => self.remove(key),
                Value::Map(map) => map.remove_nulls(),
                _ => {}
            }
        }
    }

    /// The entries by key. The map must not gain or lose one meanwhile: see [`Map::entries`].
    pub fn iter(self) -> impl ExactSizeIterator<Item = (&'a [u8], Value<'a>)> {
        if let Some(watch) = self.data.watch {
            watch.see_all();
        }
        self.cells()
            .iter()
            .map(Cell::get)
            .map(|(key, value)| (key.bytes, value))
    }

    /// The entries by key, as they are now.
    pub fn entries(self) -> Vec<(&'a [u8], Value<'a>)> {
        self.iter().collect()
    }

    pub fn keys(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        self.iter().map(|(_, value)| value)
    }

    pub fn deep_copy(self, depth: usize) -> Result<Self> {
        let heap = self.data.heap;
        let copy = self.data.clone().into_map().with_kind(self.kind);
        if self.data.packed.get().is_none() {
            let cells = self.cells();
            copy.data
                .cells
                .set(heap.slice(cells.len(), |at| cells[at].clone()));
            for cell in copy.cells() {
                if let (key, value @ (Value::Map(_) | Value::List(_))) = cell.get() {
                    cell.set((key, value.deep_copy(heap, depth + 1)?));
                }
            }
        }
        Ok(copy)
    }
}
