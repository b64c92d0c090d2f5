use monitor_formats::decode;

use crate::samples::{GO_DEBUG2, GO_PPROF, TEXTS, gunzip, gzip};

#[test]
fn text_reads_the_same_however_it_was_saved() {
    for (format, text) in TEXTS {
        let clean = decode(text.as_bytes()).unwrap();
        assert_eq!(clean.format, format);
        let (crlf, marked) = (text.replace('\n', "\r\n"), format!("\u{feff}{text}"));
        let utf16 =
            |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<u8>>();
        let (front, back) = text.as_bytes().split_at(text.len() / 2);
        let forms: [(&str, Vec<u8>); 9] = [
            ("BOM", marked.clone().into()),
            ("CRLF", crlf.clone().into()),
            ("CR", text.replace('\n', "\r").into()),
            ("no final newline", text.trim_end().into()),
            ("spaces for tabs", text.replace('\t', "    ").into()),
            ("UTF-16 LE with a BOM", utf16(&marked, u16::to_le_bytes)),
            ("gzipped UTF-16 BE with a BOM", gzip(&utf16(&marked, u16::to_be_bytes))),
            ("gzip", gzip(text.as_bytes())),
            ("two gzip members", [gzip(front), gzip(back)].concat()),
        ];
        for (form, bytes) in forms {
            assert_eq!(decode(&bytes).as_ref(), Ok(&clean), "{format} as {form}");
        }
    }
}

#[test]
fn a_dump_copied_from_a_coloured_log_or_a_web_page_reads_the_same() {
    let clean = decode(GO_DEBUG2.as_bytes()).unwrap();
    let coloured: String = GO_DEBUG2.lines().map(|line| format!("\x1b[1;31m{line}\x1b[0m\n")).collect();
    assert_eq!(decode(coloured.as_bytes()).unwrap(), clean);
    assert_eq!(decode(GO_DEBUG2.replace(' ', "\u{a0}").as_bytes()).unwrap(), clean);
}

#[test]
fn pprof_reads_the_same_unpacked_or_packed_twice() {
    let clean = decode(GO_PPROF).unwrap();
    assert_eq!(decode(&gunzip(GO_PPROF)).unwrap(), clean);
    assert_eq!(decode(&gzip(GO_PPROF)).unwrap(), clean);
}

#[test]
fn utf16_without_a_mark_is_refused_by_name_and_a_stray_byte_costs_one_letter() {
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = "main;parse 9\n".encode_utf16().flat_map(unit).collect();
        assert!(decode(&bytes).unwrap_err().to_string().contains("UTF-16 with no byte order mark"));
    }
    let profile = decode(b"a\xf1o 9\n").unwrap().profile;
    assert_eq!((&*profile.frames()[0].function, profile.samples()), ("a\u{fffd}o", 9));
}
