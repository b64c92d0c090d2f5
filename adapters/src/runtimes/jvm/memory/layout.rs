//! Where HotSpot keeps what, by the tables that it exports for debuggers.

use std::collections::HashMap;

use crate::runtimes::reading::Image;

const MOST_ENTRIES: u64 = 4096;
const LONGEST_NAME: usize = 128;

/// A field of a class, or a static one.
#[derive(Clone, Copy)]
struct Field {
    /// Its offset, or its address.
    place: u64,
    is_short: bool,
}

/// By `Class::field`, and by class.
pub(super) struct Layout {
    fields: HashMap<String, Field>,
    sizes: HashMap<String, u64>,
}

impl Layout {
    pub(super) fn of(image: &dyn Image) -> Option<Self> {
        let exported = |name: &str| image.word(image.address_of(&format!("gHotSpotVM{name}"))?, 0);
        let text = |entry: u64, offset: u64| image.c_string(image.pointer(entry, offset)?, LONGEST_NAME);
        let entries = |table: &str| {
            let (first, stride) =
                (exported(&format!("{table}s"))?, exported(&format!("{table}EntryArrayStride"))?);
            let name = exported(&format!("{table}EntryTypeNameOffset"))?;
            Some((0..MOST_ENTRIES).map_while(move |index| {
                let entry = first.checked_add(stride.checked_mul(index)?)?;
                Some((entry, text(entry, name)?))
            }))
        };
        let column = |name: &str| exported(&format!("StructEntry{name}Offset"));
        let (name, sort, is_static) = (column("FieldName")?, column("TypeString")?, column("IsStatic")?);
        let (offset, address, size) =
            (column("Offset")?, column("Address")?, exported("TypeEntrySizeOffset")?);
        let is_needed = |class: &str| NEEDED.split_ascii_whitespace().any(|it| it == class);
        let fields = entries("Struct")?.filter(|(_, class)| is_needed(class)).filter_map(|(entry, class)| {
            let place = if image.u32(entry, is_static)? == 0 {
                image.u32(entry, offset)?.into()
            } else {
                image.pointer(entry, address)?
            };
            let is_short = text(entry, sort)
                .is_some_and(|sort| ["u2", "uint16_t", "int16_t", "unsigned short"].contains(&&*sort));
            // It is a part of nmethod in some versions.
            let class = if class == "CompiledMethod" { "nmethod" } else { &class };
            Some((format!("{class}::{}", text(entry, name)?), Field { place, is_short }))
        });
        let sizes =
            entries("Type")?.filter_map(|(entry, class)| Some((class, image.u16(entry, size)?.into())));
        Some(Self { fields: fields.collect(), sizes: sizes.collect() })
    }

    pub(super) fn place(&self, field: &str) -> Option<u64> {
        Some(self.fields.get(field)?.place)
    }

    pub(super) fn size(&self, class: &str) -> Option<u64> {
        self.sizes.get(class).copied().filter(|size| *size > 0)
    }

    /// A field that is an address. A static one is of the object 0.
    pub(super) fn pointer(&self, image: &dyn Image, object: u64, field: &str) -> Option<u64> {
        image.pointer(object, self.place(field)?)
    }

    /// A field that is a number and not negative.
    pub(super) fn number(&self, image: &dyn Image, object: u64, field: &str) -> Option<u64> {
        match *self.fields.get(field)? {
            Field { place, is_short: true } => {
                image.u16(object, place).filter(|it| *it != u16::MAX).map(u64::from)
            }
            Field { place, .. } => u64::try_from(image.u32(object, place)? as i32).ok(),
        }
    }
}

const NEEDED: &str = "Abstract_VM_Version CodeBlob CodeCache CodeHeap CompiledMethod ConstMethod ConstantPool \
    GrowableArray<int> GrowableArrayBase GenericGrowableArray InstanceKlass Klass Method PcDesc Symbol VirtualSpace nmethod";
