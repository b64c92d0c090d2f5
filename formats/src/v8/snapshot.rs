//! V8's heap snapshots, read as a stream. Of their strings, which hold the program's data, only identifiers are kept.

use std::fmt;
use std::io::{self, BufReader, Read};
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{Deserializer, Error, IgnoredAny, SeqAccess, Visitor};

/// The most numbers in the list of nodes, and in that of edges. A heap of about 70 MB has as many.
const MOST_NUMBERS: usize = 10_000_000;
const MOST_STRINGS: usize = 1_000_000;
const LONGEST_NAME: usize = 40;
/// Less than this comes and goes in any heap.
const LEAST_GAIN: u64 = 32 << 10;
const UNREACHED: u32 = u32::MAX;

/// The objects of a heap, and what refers to what.
#[derive(Debug, Deserialize)]
pub struct Snapshot {
    snapshot: Header,
    nodes: Capped<u32, MOST_NUMBERS>,
    edges: Capped<u32, MOST_NUMBERS>,
    strings: Capped<Name, MOST_STRINGS>,
}

#[derive(Debug, Deserialize)]
struct Header {
    meta: Meta,
}

#[derive(Debug, Deserialize)]
struct Meta {
    node_fields: Vec<String>,
    node_types: Vec<Field>,
    edge_types: Vec<Field>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Field {
    OneOf(Vec<String>),
    Other(IgnoredAny),
}

/// The number that stands for a type of node or edge.
fn type_number(fields: &[Field], name: &str) -> Option<u32> {
    let Field::OneOf(names) = fields.first()? else { return None };
    names.iter().position(|it| it == name).map(|number| number as u32)
}

impl Snapshot {
    /// Fails on one that is too large.
    pub fn read(stream: impl Read) -> io::Result<Self> {
        let read: Self = serde_json::from_reader(BufReader::new(stream))?;
        let fields = read.snapshot.meta.node_fields.iter().map(String::as_str);
        let is_known = fields.take(5).eq(["type", "name", "id", "self_size", "edge_count"]);
        is_known.then_some(read).ok_or_else(|| io::Error::other("its nodes have fields that are not known"))
    }

    fn nodes(&self) -> std::slice::ChunksExact<'_, u32> {
        self.nodes.0.chunks_exact(self.snapshot.meta.node_fields.len())
    }

    /// The ids of JavaScript's objects are odd, and rise from one snapshot to the next.
    pub fn newest_id(&self) -> u32 {
        self.nodes().map(|node| node[2]).filter(|id| id % 2 == 1).max().unwrap_or(0)
    }

    /// The variable and the properties through which most of the bytes that are newer than an id are reached.
    pub fn holder_since(&self, newest_id: u32) -> Option<Vec<&str>> {
        let (meta, (edges, _)) = (&self.snapshot.meta, self.edges.0.as_chunks::<3>());
        let [variable, property, weak] =
            ["context", "property", "weak"].map(|it| type_number(&meta.edge_types, it));
        let (width, count, code) =
            (meta.node_fields.len(), self.nodes().len(), type_number(&meta.node_types, "code"));
        let node = |index: usize| &self.nodes.0[index * width..][..width];
        let ends = self.nodes().scan(0, |end: &mut u32, node| {
            *end = end.saturating_add(node[4]);
            Some(*end)
        });
        let starts: Vec<u32> = std::iter::once(0).chain(ends).collect();

        // Each node is charged to the shortest path from the root: its parent, and the edge from that.
        let (mut reached_by, mut order) = (vec![[UNREACHED; 2]; count], vec![0_u32]);
        *reached_by.first_mut()? = [0, UNREACHED];
        let mut done = 0;
        while let Some(from) = order.get(done).map(|from| *from as usize) {
            let range = starts[from] as usize..starts[from + 1] as usize;
            for (number, [sort, _, to]) in range.clone().zip(edges.get(range)?) {
                let to = *to as usize / width;
                if Some(*sort) != weak && reached_by.get(to)?[0] == UNREACHED && Some(node(to)[0]) != code {
                    reached_by[to] = [from as u32, number as u32];
                    order.push(to as u32);
                }
            }
            done += 1;
        }

        let is_new = |index: usize| node(index)[2] % 2 == 1 && node(index)[2] > newest_id;
        let mut gains = vec![0_u64; count];
        for index in order[1..].iter().rev().map(|index| *index as usize) {
            let parent = reached_by[index][0] as usize;
            // The bytes of a buffer are outside the heap, in a node of their own.
            if is_new(index) || (node(index)[2] % 2 == 0 && is_new(parent)) {
                gains[index] += u64::from(node(index)[3]);
            }
            gains[parent] += gains[index];
        }

        let mut names = Vec::new();
        let heavy =
            order[1..].iter().map(|index| *index as usize).filter(|index| gains[*index] > gains[0] / 2);
        for index in heavy {
            let [sort, name, _] = edges[reached_by[index][1] as usize];
            let name = self.strings.0.get(name as usize).and_then(|name| name.0.as_deref());
            if Some(sort) == variable {
                names.clear();
            }
            if [variable, property].contains(&Some(sort)) {
                names.extend(name.filter(|name| !names.contains(name)));
            }
            if is_new(index) {
                break;
            }
        }
        Some(names).filter(|names| !names.is_empty() && gains[0] >= LEAST_GAIN)
    }
}

#[derive(Debug)]
struct Capped<T, const MOST: usize>(Vec<T>);

impl<'de, T: Deserialize<'de>, const MOST: usize> Deserialize<'de> for Capped<T, MOST> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Items<T, const MOST: usize>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>, const MOST: usize> Visitor<'de> for Items<T, MOST> {
            type Value = Capped<T, MOST>;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a list")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
                let items = std::iter::from_fn(|| list.next_element().transpose()).take(MOST + 1);
                let items: Vec<T> = items.collect::<Result<_, _>>()?;
                (items.len() <= MOST)
                    .then_some(Capped(items))
                    .ok_or_else(|| A::Error::custom("it has too many objects"))
            }
        }
        from.deserialize_seq(Items(PhantomData))
    }
}

/// A string, if it is an identifier or a symbol that is named by one.
#[derive(Debug)]
struct Name(Option<Box<str>>);

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl Visitor<'_> for Bytes {
            type Value = Name;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Name, E> {
                let text = std::str::from_utf8(bytes).unwrap_or_default();
                let name =
                    text.strip_prefix("<symbol ").and_then(|rest| rest.strip_suffix('>')).unwrap_or(text);
                let is_identifier = name.len() <= LONGEST_NAME
                    && name.starts_with(|it: char| !it.is_numeric())
                    && name.chars().all(|it| it.is_alphanumeric() || "_$#".contains(it));
                Ok(Name(is_identifier.then(|| name.into())))
            }
        }
        // A JavaScript string need not be valid Unicode.
        from.deserialize_bytes(Bytes)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn snapshot(nodes: &[u32], edges: &[u32]) -> Snapshot {
        let text = format!(
            r#"{{"snapshot": {{"meta": {{"node_fields": ["type", "name", "id", "self_size", "edge_count"],
            "node_types": [["object", "code"], "string"], "edge_types": [["context", "element", "property", "weak"]]}}}},
            "nodes": {nodes:?}, "edges": {edges:?}, "strings": ["", "cache", "config", "<symbol events>", "\ud800 a"]}}"#
        );
        Snapshot::read(text.as_bytes()).unwrap()
    }

    #[test]
    fn what_holds_the_new_objects_is_named_and_not_what_holds_the_most_or_holds_them_weakly() {
        let nodes = [[1, 0, 3], [3, 900_000, 1], [5, 8, 1], [7, 8, 2], [11, 40_000, 0], [13, 40_000, 0]];
        let edges = [[0, 1, 1], [0, 2, 2], [3, 0, 5], [3, 0, 4], [2, 3, 3], [1, 0, 4], [1, 1, 5]];
        let read = snapshot(
            nodes.map(|[id, size, edges]| [0, 0, id, size, edges]).as_flattened(),
            edges.map(|[sort, name, to]| [sort, name, 5 * to]).as_flattened(),
        );
        assert_eq!((read.newest_id(), read.holder_since(9)), (13, Some(vec!["config", "events"])));
        assert_eq!(read.holder_since(13), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn a_wild_graph_of_small_objects_has_no_holder(
            nodes in prop::collection::vec(0..4_u32, 0..40),
            edges in prop::collection::vec(0..40_u32, 0..90),
        ) {
            let read = snapshot(&nodes, &edges);
            prop_assert_eq!(read.holder_since(0), None);
        }
    }
}
