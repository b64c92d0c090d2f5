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
        let forms: [(&str, Vec<u8>); 12] = [
            ("BOM", marked.clone().into()),
            ("CRLF", crlf.clone().into()),
            ("CR", text.replace('\n', "\r").into()),
            ("no final newline", text.trim_end().into()),
            ("spaces for tabs", text.replace('\t', "    ").into()),
            ("Latin-1", text.chars().map(|c| c as u8).collect()),
            ("UTF-16 LE", utf16(&crlf, u16::to_le_bytes)),
            ("UTF-16 BE", utf16(text, u16::to_be_bytes)),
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
