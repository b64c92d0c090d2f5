//! Where each version of CPython keeps the fields that are read, in bytes from the start of their object.

/// Every object has its type here, and one that wraps another has that next.
pub(super) const TYPE: u64 = 8;
pub(super) const FIRST_FIELD: u64 = 16;
/// A freed object keeps its type, but has a link or a zero in place of its count of references.
pub(super) const LIVING: std::ops::Range<u64> = 1..1 << 16;
pub(super) const BYTES_DATA: u64 = 32;
pub(super) const STRING_FLAGS: u64 = 32;

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub(super) minor: u64,
    /// Where the letters of a string begin: of an ASCII one, and of any other.
    pub(super) letters: [u64; 2],
    pub(super) code: CodeLayout,
    /// `None` before 3.11, where each frame is an object.
    pub(super) inline: Option<InlineFrames>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct CodeLayout {
    pub(super) file: u64,
    /// The qualified one, where there is one.
    pub(super) name: u64,
    pub(super) first_line: u64,
    pub(super) lines: u64,
}

/// Frames that lie in a coroutine, or side by side on a stack.
#[derive(Clone, Copy, Debug)]
pub(super) struct InlineFrames {
    /// In a code object.
    pub(super) bytecode: u64,
    pub(super) stack_size: u64,
    /// In a coroutine.
    pub(super) state: u64,
    pub(super) frame: u64,
    /// In a frame.
    pub(super) code: u64,
    pub(super) previous: u64,
    pub(super) object: u64,
    pub(super) owner: u64,
    pub(super) locals: u64,
}

impl InlineFrames {
    pub(super) const INSTRUCTION: u64 = 56;
    /// The number of values, or from 3.14 the address after the last.
    pub(super) const TOP: u64 = 64;
    /// In a frame's object.
    pub(super) const FRAME: u64 = 24;
}

impl Layout {
    pub(super) const KNOWN: &str = "3.8 to 3.14";

    pub(super) fn of(minor: u64) -> Option<Self> {
        let twelve = InlineFrames {
            bytecode: 192,
            stack_size: 64,
            state: 67,
            frame: 72,
            code: 0,
            previous: 8,
            object: 48,
            owner: 70,
            locals: 72,
        };
        let (first_line, inline) = match minor {
            8..=10 => (40, None),
            11 => (
                72,
                Some(InlineFrames {
                    bytecode: 184,
                    stack_size: 68,
                    state: 75,
                    frame: 80,
                    code: 32,
                    previous: 48,
                    object: 40,
                    owner: 69,
                    locals: 72,
                }),
            ),
            12 => (68, Some(twelve)),
            13 => (68, Some(InlineFrames { bytecode: 200, ..twelve })),
            14 => (68, Some(InlineFrames { bytecode: 208, owner: 74, locals: 80, ..twelve })),
            _ => return None,
        };
        let [file, name, lines] = if inline.is_some() { [112, 128, 136] } else { [104, 112, 120] };
        let letters = if minor >= 12 { [40, 56] } else { [48, 72] };
        Some(Self { minor, letters, code: CodeLayout { file, name, first_line, lines }, inline })
    }
}
