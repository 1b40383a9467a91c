//! Which nodes have room for a request, and their scores for it. Only nodes that have changed are looked at again.

use super::ids::{BLOCK, Block, Id, bit, nodes_in};
use super::room::{Request, Room};

/// How many requests are remembered at once.
const SLOTS: usize = 128;

/// One block of nodes, for one request.
#[derive(Clone, Copy, Default)]
pub struct Fit {
    pub has_room: Block,
    /// Each node's score, lowest bit first, so that the best of many nodes is found in eight steps.
    pub score_bits: [Block; 8],
}

pub struct Fits {
    blocks: usize,
    /// A request takes the slot that its number leaves as a remainder.
    slots: Vec<Option<(Id, Vec<Fit>)>>,
    /// By block and then by slot: the nodes whose [`Fit`] is up to date.
    known: Vec<[Block; SLOTS]>,
}

impl Fits {
    pub fn new(nodes: usize) -> Self {
        let blocks = nodes.div_ceil(BLOCK);
        Self { blocks, slots: vec![None; SLOTS], known: vec![[0; SLOTS]; blocks] }
    }

    pub fn forget(&mut self, node: usize) {
        self.known[node / BLOCK].iter_mut().for_each(|known| *known &= !bit(node));
    }

    /// It is up to date for the nodes in `wanted`, in the block of this index.
    pub fn get(&mut self, room: &Room<'_>, (id, request): (Id, &Request), index: usize, wanted: Block) -> &Fit {
        let slot = id % SLOTS;
        let (holder, fits) = self.slots[slot].get_or_insert_with(|| (id, vec![Fit::default(); self.blocks]));
        if std::mem::replace(holder, id) != id {
            self.known.iter_mut().for_each(|known| known[slot] = 0);
        }
        let (fit, known) = (&mut fits[index], &mut self.known[index][slot]);
        for node in nodes_in(index, wanted & !*known) {
            let score = room.lack(node, request).is_none().then(|| room.score(node, request));
            let set = |block: &mut Block, is_on: bool| *block = *block & !bit(node) | if is_on { bit(node) } else { 0 };
            set(&mut fit.has_room, score.is_some());
            for (place, block) in fit.score_bits.iter_mut().enumerate() {
                set(block, score.unwrap_or(0) >> place & 1 == 1);
            }
        }
        *known |= wanted;
        fit
    }
}
