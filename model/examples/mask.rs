//! Prints the lines that masking changes in the files named on stdin, and their share of all lines.
//!
//! ```sh
//! git ls-files '*.rs' | cargo run --release -p monitor-model --example mask
//! ```

use monitor_model::{decode_text, mask};

fn main() -> std::io::Result<()> {
    let (mut lines, mut changed) = (0_u32, 0_u32);
    for path in std::io::stdin().lines() {
        let bytes = std::fs::read(path?)?;
        let text = decode_text(&bytes);
        for (before, after) in text.lines().zip(mask(&text).lines()) {
            lines += 1;
            if before != after {
                changed += 1;
                println!("{}", after.trim());
            }
        }
    }
    eprintln!("{changed} of {lines} lines: {:.3}%", 100.0 * f64::from(changed) / f64::from(lines));
    Ok(())
}
