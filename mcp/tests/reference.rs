//! The manual's tool reference is what the definitions say.

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/mcp.md");
const MARKER: &str = "<!-- The rest is generated: MONITOR_UPDATE_DOCS=1 cargo test -p monitor-mcp -->\n\n";

#[test]
fn the_tool_reference_is_up_to_date() -> Result<(), Box<dyn std::error::Error>> {
    let manual = std::fs::read_to_string(MANUAL)?;
    let (written, generated) = manual.split_once(MARKER).ok_or("docs/mcp.md has lost its marker")?;
    let reference = monitor_mcp::reference();
    if std::env::var_os("MONITOR_UPDATE_DOCS").is_some() {
        return Ok(std::fs::write(MANUAL, [written, MARKER, &reference].concat())?);
    }
    assert!(
        generated == reference,
        "docs/mcp.md is stale; run MONITOR_UPDATE_DOCS=1 cargo test -p monitor-mcp"
    );
    Ok(())
}
