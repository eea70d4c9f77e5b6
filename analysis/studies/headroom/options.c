#include "analysis/studies/headroom/options.h"

#include <gsl/gsl_sort_double.h>
#include <math.h>

#include "sim/base/numbers.h"

enum {
    MAX_WINDOW_RATIO = 10000
};

bool headroom_options_read(const Scenario *scenario, HeadroomOptions *options, KvsimError *error)
{
    size_t count = 0;
    size_t burst_count = 0;
    const OptionValue *windows = scenario_items(scenario, "window", &count);
    const OptionValue *bursts = scenario_items(scenario, "burst-blocks", &burst_count);
    *options = (HeadroomOptions){
        .window_count = count,
        .burst_percentile = scenario_number(scenario, "burst-percentile"),
        .planning_percentile = scenario_number(scenario, "planning-percentile"),
        .allowance = scenario_number(scenario, "allowance"),
        .target_hit_rate = scenario_number_or(scenario, "target-hit-rate", NAN),
        .working_set_blocks = scenario_number_or(scenario, "working-set-blocks", NAN),
        .ttl_s = scenario_number_or(scenario, "ttl", NAN),
        .block_bytes = scenario_number_or(scenario, "block-bytes", NAN),
        .threads = scenario_integer(scenario, "jobs")};
    if (count == 0 || count > MAX_WINDOWS) {
        return FAIL(error, "--window takes from 1 to %d times", MAX_WINDOWS);
    }
    if (burst_count > 1 && burst_count != count) {
        return FAIL(error, "--burst-blocks takes one figure, or one for each --window");
    }
    for (size_t i = 0; i < count; i++) {
        options->windows_s[i] = windows[i].number;
        options->burst_blocks[i] = burst_count > 0 ? bursts[MIN(i, burst_count - 1)].number : 0;
    }
    gsl_sort2(options->windows_s, 1, options->burst_blocks, 1, count);
    return options->windows_s[count - 1] <= MAX_WINDOW_RATIO * options->windows_s[0] ||
           FAIL(error, "the longest --window may be at most %d times the shortest",
                MAX_WINDOW_RATIO);
}
