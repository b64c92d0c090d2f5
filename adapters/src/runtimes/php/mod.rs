//! PHP 8, read from its memory: FPM, the command line and Apache's module. The target is never paused.

#[cfg(target_os = "linux")]
pub(crate) mod stacks;

use monitor_host::Process;

use crate::runtimes::{
    EntryPoint, Profiler, Runtime, existing_path, has_library, is_called, script_argument,
};

pub(crate) const LIBRARY: &str = "libphp";

pub(crate) static RUNTIME: Runtime = Runtime {
    name: "php",
    heap: monitor_model::HeapHabit::Exact,
    executable_is_own: false,
    recognises: |process| {
        is_called(process, &["php", "php-fpm", "php-cgi", "lsphp"]) || has_library(process, LIBRARY)
    },
    entry_point,
    profilers: PROFILERS,
};

#[cfg(target_os = "linux")]
const PROFILERS: &[Profiler] = {
    use monitor_model::Signal;

    use crate::runtimes::reading::{Live, polled};
    use crate::runtimes::{Opened, Request};
    /// Where the executor keeps the instruction that it runs.
    const REGISTER: u16 = if cfg!(target_arch = "x86_64") { 15 } else { 28 };
    fn cpu<'a>(request: &'a Request<'a>) -> Opened<'a> {
        let (process, image) = (request.process, Live::of(request.process, LIBRARY)?);
        let mut register = monitor_sampler::Register::open(process, REGISTER, request.run).ok();
        register.iter().for_each(|_| request.touched.add("sampled one of its registers with perf events"));
        let doubt = "without perf events, a line of plain arithmetic is charged to the last that made a call";
        let doubt = register.is_none().then_some(doubt);
        let running = Box::new(move || register.as_mut().map(|it| it.values()).unwrap_or_default());
        polled::cpu(request, stacks::Reader::of(image, process.pid(), running)?, doubt)
    }
    &[
        Profiler::outside("memory", "sample", Signal::OnCpu, cpu),
        Profiler::outside("memory", "stacks", Signal::Threads, |request| {
            let image = Live::of(request.process, LIBRARY)?;
            let mut reader = stacks::Reader::of(image, request.process.pid(), Box::new(Vec::new))?;
            reader.serves = !is_called(request.process, &["php"])
                || request.process.arguments().iter().any(|it| it == "-S");
            polled::threads(request, reader)
        }),
    ]
};

#[cfg(not(target_os = "linux"))]
const PROFILERS: &[Profiler] = &[];

fn entry_point(process: &Process) -> EntryPoint {
    let arguments = process.arguments();
    let script =
        script_argument(super::before_code(&arguments, &["-r"]), &["-c", "-d", "-S", "-t", "-z"], &[])
            .filter(|_| is_called(process, &["php"]));
    EntryPoint { script: script.and_then(|script| existing_path(process, script)), name: None }
}
