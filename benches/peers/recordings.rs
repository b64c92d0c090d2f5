//! Made-up recordings of any size, in every format.

use monitor_model::{Frame, NodeId, Profile, ProfileBuilder, ProfileKind, Unit};
use serde_json::{Value, json};

const FUNCTIONS: u64 = 5000;

/// Function numbers, outermost first.
type Stack = Vec<u64>;
type Writer = fn(&[Stack]) -> Vec<u8>;

pub(crate) const FORMATS: [(&str, Writer); 16] = [
    ("pprof", pprof),
    ("folded", folded),
    ("speedscope", |stacks| monitor_formats::speedscope::encode(&profile(stacks))),
    ("cpuprofile", cpuprofile),
    ("heapprofile", heapprofile),
    ("macOS sample", macos_sample),
    ("perf script", |stacks| {
        dump("", stacks, |at| format!("app 7 {at}.0: cpu-clock:\n"), |f| format!("\t1 handler{f} (/app)\n"))
    }),
    ("goroutine dump", |stacks| {
        dump(
            "",
            stacks,
            |at| format!("goroutine {at} [select]:\n"),
            |f| format!("main.handler{f}()\n\t/app/main.go:{f} +0x1\n"),
        )
    }),
    ("JVM thread dump", |stacks| {
        let header = |at| {
            format!(
                "\"t{at}\" #{at} tid=0x{at:x} nid=0x{at:x} runnable\n   java.lang.Thread.State: RUNNABLE\n"
            )
        };
        let threads = dump("Full thread dump OpenJDK:\n\n", stacks, header, |f| {
            format!("\tat app.Main.handler{f}(Main.java:{f})\n")
        });
        [threads, b"JNI global refs: 1, weak refs: 0\n".into()].concat()
    }),
    ("JVM dump as JSON", |stacks| {
        let thread = |(at, stack): (usize, &Stack)| json!({"tid": at, "state": "RUNNABLE", "stack": Vec::from_iter(stack.iter().rev().map(|f| format!("app.Main.handler{f}(Main.java:{f})")))});
        let threads = Value::from_iter(stacks.iter().enumerate().map(thread));
        format!(r#"{{"threadDump": {{"threadContainers": [{{"threads": {threads}}}]}}}}"#).into_bytes()
    }),
    ("Go heap as text", |stacks| {
        let frame = |f: &u64| format!("#\t0x1\tmain.handler{f}+0x1\t/app/main.go:{f}\n");
        dump("heap profile: 1: 1 [1: 1] @ heap/2\n", stacks, |_| "1: 64 [1: 64] @ 0x1\n".into(), frame)
    }),
    ("gdb", |stacks| {
        let header = |at| format!("Thread {at} (LWP {at}):\n#0  spin () at main.c:1\n");
        dump("", stacks, header, |f| format!("#1  0x1 in handler{f} () at main.c:{f}\n"))
    }),
    ("py-spy dump", |stacks| {
        dump("", stacks, |at| format!("Thread {at} (active)\n"), |f| format!("    handler{f} (app.py:{f})\n"))
    }),
    ("Austin", |stacks| {
        let line = |stack: &Stack| {
            format!(
                "P1;T1{} 100\n",
                String::from_iter(stack.iter().map(|f| format!(";app.py:handler{f}:{f}")))
            )
        };
        String::from_iter(stacks.iter().map(line)).into_bytes()
    }),
    ("Chrome trace", |stacks| {
        let data = String::from_utf8_lossy(&cpuprofile(stacks)).into_owned();
        format!(r#"[{{"ph": "P", "name": "ProfileChunk", "args": {{"data": {{"cpuProfile": {data}}}}}}}]"#)
            .into_bytes()
    }),
    ("Firefox", |stacks| {
        let profile = profile(stacks);
        let (nodes, all) = (profile.nodes(), Vec::from_iter(0..profile.frames().len()));
        let thread = json!({
            "samples": {"stack": Vec::from_iter(profile.stacks().map(|(stack, _)| stack.index()))},
            "stackTable": {
                "frame": Vec::from_iter(nodes.iter().map(|node| node.frame.index())),
                "prefix": Vec::from_iter(nodes.iter().map(|node| node.parent.index())),
            },
            "frameTable": {"func": all},
            "funcTable": {"name": all},
            "stringArray": Vec::from_iter(profile.frames().iter().map(|frame| &*frame.function)),
        });
        json!({"meta": {"preprocessedProfileVersion": 49}, "threads": [thread]}).to_string().into_bytes()
    }),
];

/// Stacks 10 to 50 deep that share their outer frames, as a service's do. Always the same ones.
pub(crate) fn service_stacks(count: usize) -> Vec<Stack> {
    let mut state = 1_u64;
    let mut below = |limit: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % limit
    };
    let trunks: Vec<Stack> =
        (0..2000).map(|_| (0..6 + below(41)).map(|_| 1 + below(FUNCTIONS)).collect()).collect();
    (0..count)
        .map(|_| {
            trunks[below(2000) as usize]
                .iter()
                .copied()
                .chain([(); 4].map(|()| 1 + below(FUNCTIONS)))
                .collect()
        })
        .collect()
}

fn profile(stacks: &[Stack]) -> Profile {
    let mut builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Count);
    let frames: Vec<_> = (0..=FUNCTIONS)
        .map(|f| builder.frame(Frame::named(format!("handler{f}")).at("app/main.go", 1 + f as u32)))
        .collect();
    for stack in stacks {
        let stack = builder.stack(stack.iter().map(|function| frames[*function as usize]));
        builder.add(stack, 1.0, 1);
    }
    builder.finish()
}

pub(crate) fn pprof(stacks: &[Stack]) -> Vec<u8> {
    monitor_formats::pprof::encode(&profile(stacks))
}

pub(crate) fn folded(stacks: &[Stack]) -> Vec<u8> {
    monitor_formats::folded::encode(&profile(stacks))
}

fn dump(
    start: &str,
    stacks: &[Stack],
    header: impl Fn(usize) -> String,
    frame: impl Fn(&u64) -> String,
) -> Vec<u8> {
    let blocks = (1..)
        .zip(stacks)
        .map(|(at, stack)| header(at) + &stack.iter().rev().map(&frame).collect::<String>() + "\n");
    (start.to_owned() + &blocks.collect::<String>()).into_bytes()
}

/// A call tree. Its root is at 0, and a profile's node at one more than its index.
struct Tree {
    names: Vec<String>,
    weights: Vec<u64>,
    children: Vec<Vec<usize>>,
}

impl Tree {
    fn of(stacks: &[Stack]) -> Self {
        let profile = profile(stacks);
        let mut tree = Self {
            names: vec!["(root)".into()],
            weights: vec![0],
            children: vec![Vec::new(); profile.nodes().len() + 1],
        };
        for node in profile.nodes() {
            let place = |id: NodeId| id.index().map_or(0, |index| index + 1);
            tree.children[place(node.parent)].push(tree.names.len());
            tree.names.push(profile.frame(node.frame).function.to_string());
            tree.weights.push(node.weight as u64);
        }
        tree
    }

    fn call_frame(&self, node: usize) -> Value {
        json!({"functionName": self.names[node], "url": "file:///app.js", "lineNumber": 1, "columnNumber": 1, "scriptId": "1"})
    }

    fn nested(&self, node: usize) -> String {
        let children: Vec<_> = self.children[node].iter().map(|child| self.nested(*child)).collect();
        format!(
            r#"{{"callFrame":{},"selfSize":{},"children":[{}]}}"#,
            self.call_frame(node),
            self.weights[node],
            children.join(",")
        )
    }

    /// The lines of a subtree, and its total.
    fn indented(&self, node: usize, depth: usize) -> (String, u64) {
        let (lines, totals): (Vec<_>, Vec<_>) =
            self.children[node].iter().map(|child| self.indented(*child, depth + 1)).unzip();
        let total = self.weights[node] + totals.iter().sum::<u64>();
        let name =
            if node == 0 { "Thread_1".into() } else { format!("{}  (in app) + 1  [0x1]", self.names[node]) };
        (format!("    {}{total} {name}\n{}", "  ".repeat(depth), lines.concat()), total)
    }
}

fn cpuprofile(stacks: &[Stack]) -> Vec<u8> {
    let tree = Tree::of(stacks);
    let node = |id: usize| {
        format!(r#"{{"id":{id},"callFrame":{},"children":{:?}}}"#, tree.call_frame(id), tree.children[id])
    };
    let nodes: Vec<_> = (0..tree.names.len()).map(node).collect();
    let samples: Vec<_> =
        tree.weights.iter().enumerate().flat_map(|(id, count)| vec![id; *count as usize]).collect();
    format!(r#"{{"nodes":[{}],"startTime":0,"endTime":1000000,"samples":{samples:?}}}"#, nodes.join(","))
        .into_bytes()
}

fn heapprofile(stacks: &[Stack]) -> Vec<u8> {
    format!(r#"{{"head":{}}}"#, Tree::of(stacks).nested(0)).into_bytes()
}

fn macos_sample(stacks: &[Stack]) -> Vec<u8> {
    format!("Call graph:\n{}\nTotal number in stack:\n", Tree::of(stacks).indented(0, 0).0).into_bytes()
}
