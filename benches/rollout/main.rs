//! Times rollouts under WaveGate and under RollingSync. benches/README.md has the method.

mod argocd;
mod audit;
mod clock;
mod contender;
mod entrant;
mod everyday;
mod fleet;
mod graphs;
mod report;
mod scale;
mod shape;
mod stand_in;
mod status;
mod timeline;
mod waves;

use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use wavegate_lab as lab;

use self::contender::Contender;
use self::report::Report;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scenario {
    /// Real Argo CD, 3 waves of 2
    Argocd,
    /// The controller with no gates
    Idle,
    /// 100 Applications in 5 waves
    #[value(name = "100")]
    Hundred,
    /// 1,000 Applications in 5 waves
    #[value(name = "1000")]
    Thousand,
    /// One Application of 1,000 changes, and all hear of it
    Everyday,
    /// One of 1,000 changes and alone hears of it; it depends on 3 others
    Dependent,
    /// One of 1,000 changes and alone hears of it; it is in the lowest of 5 waves
    Lowest,
    /// One of 1,000 changes and alone hears of it; it is in the highest of 5 waves
    Highest,
    /// 100 lanes of 3, with and without a broken one
    Lanes,
    /// 10,000 Applications with 30,000 edges, 50 deep, against 1,000
    Deep,
    /// 1,000 gates of 10 Applications
    Gates,
    /// A gate of 10 Applications beside one of 10,000
    Neighbour,
    /// 10,000 Applications in 5 waves, then rest and a relist
    #[value(name = "10000")]
    TenThousand,
}

/// Times rollouts under WaveGate and under RollingSync. Results go to standard output, as Markdown.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench rollout --")]
struct Settings {
    /// [default: all]
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<Scenario>,
    /// Leave out RollingSync
    #[arg(long)]
    wavegate_only: bool,
    /// Rollouts for each contender [default: 1 to 20, by scenario]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeats: Option<u32>,
    /// Divide the number of Applications by this, for a trial
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    shrink: u16,
    /// How long RollingSync may take to start, or for one rollout
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    limit: u64,
    /// How long to watch the controller at rest
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    rest: u64,
    /// `cargo bench` passes this, and `cargo test --all-targets` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Settings {
    fn repeats(&self, usual: u32) -> u32 {
        self.repeats.unwrap_or(usual)
    }

    /// A number of Applications, in whole tens.
    fn size(&self, full: usize) -> usize {
        (full / usize::from(self.shrink)).div_ceil(10).max(1) * 10
    }

    fn contenders(&self) -> &'static [Contender] {
        if self.wavegate_only { &[Contender::WaveGate] } else { &[Contender::WaveGate, Contender::RollingSync] }
    }
}

fn main() -> ExitCode {
    let settings = Settings::parse();
    if !settings.bench {
        return ExitCode::SUCCESS;
    }
    let scenarios = if settings.scenarios.is_empty() { Scenario::value_variants() } else { &settings.scenarios };
    let mut report = Report::begin(&settings);
    for scenario in scenarios {
        match scenario {
            Scenario::Argocd => argocd::run(&settings, &mut report),
            Scenario::Idle => scale::idle(&settings, &mut report),
            Scenario::Hundred => waves::hundred(&settings, &mut report),
            Scenario::Thousand => waves::thousand(&settings, &mut report),
            Scenario::Everyday => everyday::all_hear(&settings, &mut report),
            Scenario::Dependent => everyday::dependent(&settings, &mut report),
            Scenario::Lowest => everyday::lowest(&settings, &mut report),
            Scenario::Highest => everyday::highest(&settings, &mut report),
            Scenario::Lanes => graphs::lanes(&settings, &mut report),
            Scenario::Deep => graphs::deep(&settings, &mut report),
            Scenario::Gates => scale::gates(&settings, &mut report),
            Scenario::Neighbour => scale::neighbour(&settings, &mut report),
            Scenario::TenThousand => waves::ten_thousand(&settings, &mut report),
        }
    }
    report.end()
}
