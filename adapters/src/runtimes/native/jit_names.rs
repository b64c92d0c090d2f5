//! The names that runtimes write into perf maps, taken apart so that they match their own profilers'.

use monitor_formats::v8::path_of_url;
use monitor_model::Frame;

// JS:*renderCatalog /app/server.js:8:23
// py::build_report:/app/worker.py
pub(crate) fn split(frame: &Frame) -> Frame {
    let is_generated = frame.file.is_none() && frame.module.as_deref() == Some("[jit]");
    let parts =
        is_generated.then(|| javascript(&frame.function).or_else(|| python(&frame.function))).flatten();
    let Some((function, file, declared_line)) = parts else { return frame.clone() };
    let function = if function.is_empty() { Frame::ANONYMOUS } else { function };
    Frame { file: Some(path_of_url(file).into()), declared_line, ..Frame::named(function) }
}

fn javascript(name: &str) -> Option<(&str, &str, Option<u32>)> {
    let tags = ["JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"];
    let rest =
        tags.iter().find_map(|tag| name.strip_prefix(tag))?.trim_start_matches(['*', '~', '^', '+', '\'']);
    let path_start = [" /", " file:", " node:"].iter().filter_map(|start| rest.find(start)).min()?;
    let (function, place) = rest.split_at(path_start);
    let (file, line) = place[1..].rsplit_once(':')?.0.rsplit_once(':')?;
    Some((function, file, line.parse().ok()))
}

fn python(name: &str) -> Option<(&str, &str, Option<u32>)> {
    let (function, file) = name.strip_prefix("py::")?.split_once(':')?;
    Some((function.rsplit('.').next()?, file, None))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(name: &str) -> (String, Option<String>, Option<u32>) {
        let frame = split(&Frame { module: Some("[jit]".into()), ..Frame::named(name) });
        (frame.function.to_string(), frame.file.as_deref().map(String::from), frame.declared_line)
    }

    #[test]
    fn names_are_split_into_function_file_and_line() {
        assert_eq!(
            parts("JS:*render /my app/a.js:8:23"),
            ("render".into(), Some("/my app/a.js".into()), Some(8))
        );
        assert_eq!(
            parts("JS:~ file:///a.mjs:1:1"),
            (Frame::ANONYMOUS.into(), Some("/a.mjs".into()), Some(1))
        );
        assert_eq!(parts("py::Job.run:/app/w.py"), ("run".into(), Some("/app/w.py".into()), None));
        assert_eq!(parts("Builtin:ArrayMap"), ("Builtin:ArrayMap".into(), None, None));
    }
}
