//! Where V8 keeps what, by the post-mortem metadata that Node exports.

use crate::runtimes::reading::Image;

/// The types of V8's objects.
pub(super) struct Types {
    pub(super) first_non_string: u16,
    pub(super) function: u16,
    pub(super) shared: u16,
    pub(super) shared_wrapper: Option<u16>,
    pub(super) scope: u16,
    pub(super) script: u16,
    pub(super) debug_info: u16,
    pub(super) bytecode: u16,
    pub(super) code: u16,
    /// What holds a code's instructions. Before V8 11, that is the code itself.
    pub(super) instructions: u16,
    pub(super) byte_arrays: Vec<u16>,
    pub(super) arrays: Vec<u16>,
}

/// Offsets, in bytes from an object's start.
pub(super) struct Layout {
    pub(super) types: Types,
    pub(super) function_shared: u64,
    pub(super) shared_name: u64,
    pub(super) shared_script: u64,
    /// In words, as are the indexes of the optimiser's data.
    pub(super) scope_variables: usize,
    pub(super) bytecode_start: u64,
    pub(super) bytecode_positions: u64,
    /// The optimiser's data, or the bytecode of baseline code. Its table of positions follows.
    pub(super) code_data: u64,
    pub(super) instructions_start: u64,
    pub(super) literals_index: u64,
    pub(super) inlinings_index: u64,
    /// The registers that hold the running bytecode, and the offset in it.
    pub(super) bytecode_registers: [usize; 2],
    /// Of each bytecode at each of the three widths.
    pub(super) bytecode_sizes: Vec<u8>,
}

impl Layout {
    /// `None` where the metadata is missing, or pointers are compressed.
    pub(super) fn of(image: &dyn Image) -> Option<Self> {
        let constant = |name: &str| image.u32(image.address_of(&format!("v8dbg_{name}"))?, 0).map(u64::from);
        let offset = |field: &str| constant(&format!("class_{field}__*")).filter(|offset| *offset < 1024);
        let kind = |class: &str| constant(&format!("type_{class}__*")).and_then(|it| it.try_into().ok());
        let kinds = |class: &str| {
            ["", "Trusted", "Protected"].iter().filter_map(|sort| kind(&format!("{sort}{class}"))).collect()
        };
        let fixed = [
            ("TaggedSize", 8),
            ("SmiShiftSize", 31),
            ("class_Map__instance_type__uint16_t", 12),
            ("class_FixedArray__data__uintptr_t", 16),
            ("class_String__length__int32_t", 12),
            ("class_SeqOneByteString__chars__char", 16),
            ("class_Script__name__*", 16),
            ("off_fp_bytecode_array", u64::from(-32_i32 as u32)),
        ];
        fixed.iter().all(|(name, value)| constant(name) == Some(*value)).then_some(())?;
        let is_trusted = kind("TrustedByteArray").is_some();
        let sizes = image.variable("_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE");
        let index =
            |name: &str, before_11| constant(&format!("DeoptimizationData{name}Index")).unwrap_or(before_11);
        Some(Self {
            types: Types {
                first_non_string: constant("FirstNonstringType")?.try_into().ok()?,
                function: kind("JSFunction")?,
                shared: kind("SharedFunctionInfo")?,
                shared_wrapper: kind("SharedFunctionInfoWrapper"),
                scope: kind("ScopeInfo")?,
                script: kind("Script")?,
                debug_info: kind("DebugInfo")?,
                bytecode: kind("BytecodeArray")?,
                code: kind("Code")?,
                instructions: kind("InstructionStream").or(kind("Code"))?,
                byte_arrays: kinds("ByteArray"),
                arrays: kinds("FixedArray"),
            },
            function_shared: offset("JSFunction__shared")?,
            shared_name: offset("SharedFunctionInfo__name_or_scope_info")?,
            shared_script: offset("SharedFunctionInfo__script")
                .or(offset("SharedFunctionInfo__script_or_debug_info"))?,
            scope_variables: constant("scopeinfo_idx_first_vars").filter(|index| *index < 16)? as usize,
            bytecode_start: offset("BytecodeArray__data")?,
            bytecode_positions: if is_trusted { 24 } else { 32 },
            code_data: if is_trusted { 8 } else { 16 },
            instructions_start: offset("InstructionStream__instruction_start")
                .or(offset("Code__instruction_start"))?,
            literals_index: index("LiteralArray", 2),
            inlinings_index: index("InliningPositions", 7).max(1),
            bytecode_registers: [
                constant("InterpreterBytecodeArrayRegister")? as usize,
                constant("InterpreterBytecodeOffsetRegister")? as usize,
            ],
            bytecode_sizes: sizes
                .and_then(|it| image.bytes(it.start, 0, it.end.checked_sub(it.start)?, 3 * 256))
                .unwrap_or_default(),
        })
    }
}

pub(super) fn version(image: &dyn Image) -> String {
    let text = image.address_of("_ZN2v88internal7Version15version_string_E");
    let version = text.and_then(|text| image.c_string(image.pointer(text, 0)?, 64));
    format!("V8 {}", version.unwrap_or_default()).trim_end().into()
}
