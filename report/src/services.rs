//! The table of services, as text. `monitor top` and `monitor investigate` both show it.

use monitor_model::{Confidence, Service, ServiceProcess, Symptom, bytes_text};

/// The headers of the cells.
pub const HEADERS: [&str; 7] = ["PID", "SERVICE", "SYMPTOM", "CPU", "MEMORY", "PORTS", "IN"];
const MOST_PORTS: usize = 3;

fn symptom(symptom: Symptom, confidence: Confidence) -> String {
    match symptom {
        Symptom::Unknown => "?".into(),
        Symptom::None => "-".into(),
        fault => format!("{}{}", fault.as_str(), if confidence == Confidence::Low { "?" } else { "" }),
    }
}

/// A service's row.
pub fn cells(service: &Service) -> [String; 7] {
    let mut ports = Vec::from_iter(service.ports.iter().take(MOST_PORTS).map(u16::to_string));
    ports.extend((service.ports.len() > MOST_PORTS).then(|| "…".into()));
    let count =
        if service.processes.len() > 1 { format!(" ({})", service.processes.len()) } else { String::new() };
    [
        service.pid.to_string(),
        service.deployment.program(&service.name) + &count,
        symptom(service.symptom, service.confidence),
        format!("{:.0}%", service.cpu_percent),
        bytes_text(service.memory as f64),
        ports.join(","),
        service.deployment.place().unwrap_or_default().into(),
    ]
}

/// The row of one of its processes.
pub fn process_cells(service: &Service, process: &ServiceProcess) -> [String; 7] {
    let row = &process.row;
    [
        row.pid.to_string(),
        format!("{}└ {}", "  ".repeat(process.depth.min(12)), row.deployment.program(&row.name)),
        symptom(
            process.symptom,
            if process.symptom == service.symptom { service.confidence } else { Confidence::Low },
        ),
        row.cpu_percent.map_or("-".into(), |cpu| format!("{cpu:.0}%")),
        row.memory.map_or("-".into(), |bytes| bytes_text(bytes as f64)),
        String::new(),
        String::new(),
    ]
}
