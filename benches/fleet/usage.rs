//! What processes use, from `/proc`.

use std::fs;

use anyhow::Context;

/// Linux counts CPU time in hundredths of a second.
const TICKS: f64 = 100.0;

/// The most memory that a process has held, in MiB.
pub fn peak_memory(process: &str) -> anyhow::Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kibibytes = line.and_then(|line| line.split_whitespace().next());
    Ok(kibibytes.context("no VmHWM")?.parse::<f64>()? / 1024.0)
}

/// A process that this one started.
pub struct Child {
    pub role: Role,
    pub cpu_seconds: f64,
    pub peak_memory: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Agent,
    Manager,
    ControlPlane,
}

pub fn children() -> anyhow::Result<Vec<Child>> {
    let processes =
        fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    Ok(processes.filter_map(|process| child(&process)).collect())
}

fn child(process: &str) -> Option<Child> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let fields = Vec::from_iter(stat.rsplit_once(')')?.1.split_whitespace());
    let number = |index: usize| fields.get(index)?.parse::<u32>().ok();
    number(1).filter(|parent| *parent == std::process::id())?;
    let command = fs::read_to_string(format!("/proc/{process}/cmdline")).ok()?;
    let words = Vec::from_iter(
        command
            .split('\0')
            .filter_map(|word| word.rsplit('/').next()),
    );
    let role = match words[..] {
        ["fleetagent", ..] | [_, "controller", "agent", ..] => Role::Agent,
        ["fleetcontroller", ..] | [_, "controller", "manager", ..] => Role::Manager,
        ["etcd" | "kube-apiserver" | "kube-controller-manager", ..] => Role::ControlPlane,
        _ => return None,
    };
    Some(Child {
        role,
        cpu_seconds: f64::from(number(11)? + number(12)?) / TICKS,
        peak_memory: peak_memory(process).ok()?,
    })
}
