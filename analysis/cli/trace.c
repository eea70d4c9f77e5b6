/* kvsim trace stats, convert and generate. */
#include "analysis/cli/command.h"
#include "analysis/studies/trace/charts.h"
#include "analysis/studies/trace/report.h"
#include "analysis/studies/trace/stats.h"
#include "analysis/studies/trace/write.h"

const Command command_trace_stats = {
    .name = "trace stats",
    .summary = "show a trace's rate, bursts, lengths, cohorts and reuse",
    .arguments = "[FILE]",
    .description = "Totals count every request row in the file, failed ones too. With a transform "
                   "or a workload, they count the requests that would be replayed.",
    .examples = "kvsim trace stats requests.jsonl\n"
                "kvsim trace stats --preset agent --count 5000 --json\n",
    .options = "input output html",
    .max_arguments = 1,
    .argument_options = "trace",
    .study = trace_stats_study,
    .render = trace_stats_render,
    .page = &trace_page,
};

const Command command_trace_convert = {
    .name = "trace convert",
    .summary = "write a trace as native JSON Lines or CSV, or as Mooncake",
    .arguments = "IN OUT",
    .description = "A native file replays exactly as the original does. A Mooncake file can drive "
                   "a real load generator. Failed requests are left out, and transforms apply.",
    .examples = "kvsim trace convert spans.json requests.csv\n"
                "kvsim trace convert log.csv load.jsonl --format mooncake --rate-scale 2\n",
    .options = "input trace-output output !workload !--save-workload",
    .min_arguments = 1,
    .max_arguments = 2,
    .argument_options = "trace out",
    .study = trace_convert_study,
    .render = trace_written_render};

const Command command_trace_generate = {
    .name = "trace generate",
    .summary = "make a trace from a preset, a workload file, or a workload fitted to another",
    .arguments = "[WORKLOAD.json]",
    .description = "Every command that takes --trace takes --preset, --workload and --like too, so "
                   "a file is only needed for other tools. To write a workload, start from a "
                   "preset with --save-workload.",
    .examples = "kvsim trace generate --preset chat --count 10000 --out chat.jsonl\n"
                "kvsim trace generate --like private.jsonl --save-workload ours.json\n"
                "kvsim trace generate ours.json --rate 20 --duration 1h --out busy.jsonl.gz\n",
    .options = "input trace-output output !--trace",
    .max_arguments = 1,
    .argument_options = "workload",
    .study = trace_generate_study,
    .render = trace_written_render};
