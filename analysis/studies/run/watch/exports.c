#include "analysis/studies/run/watch/exports.h"

enum {
    USUAL_SAMPLES = 1000,
    MAX_SAMPLES = 100000000
};

bool exports_open(Exports *exports, const Scenario *scenario, Outputs *outputs, KvsimError *error)
{
    const char *timeline = scenario_text(scenario, "timeline");
    const char *perfetto = scenario_text(scenario, "perfetto");
    if (timeline == NULL && perfetto == NULL && scenario_has(scenario, "timeline-interval")) {
        return FAIL(error, "--timeline-interval needs --timeline FILE or --perfetto FILE");
    }
    *exports = (Exports){.outputs = outputs};
    return (timeline == NULL || outputs_open(outputs, timeline, &exports->timeline, error)) &&
           (perfetto == NULL || outputs_open(outputs, perfetto, &exports->perfetto, error));
}

/* The shortest of 1, 2, 5, 10, ... ms that needs no more than the usual samples. */
static int64_t round_interval_ns(double duration_s)
{
    int64_t interval_ns = NS_PER_S / 1000;
    for (int step = 0; ns_to_s(interval_ns) * USUAL_SAMPLES < duration_s; step++) {
        interval_ns = step % 3 == 1 ? interval_ns / 2 * 5 : interval_ns * 2;
    }
    return interval_ns;
}

bool exports_make(Arena *arena, const Exports *exports, const Plan *plan, cJSON *runs,
                  KvsimError *error)
{
    double duration_s = 0;
    cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        const double own_s = json_number_at(run, "duration_s", 0);
        duration_s = MAX(duration_s, own_s);
    }
    const int64_t asked_ns = scenario_time_ns(plan->scenario, "timeline-interval");
    if (asked_ns > 0 && duration_s / ns_to_s(asked_ns) > MAX_SAMPLES) {
        return FAIL(error, "--timeline-interval gives over 100 million samples: make it longer");
    }
    const Export export = {arena, plan, exports->outputs,
                           asked_ns > 0 ? asked_ns : round_interval_ns(duration_s)};
    cJSON_ArrayForEach (run, runs) {
        if (scenario_has(plan->scenario, "explain") &&
            !explain_request(&export, json_string_at(run, "policy", ""),
                             scenario_integer(plan->scenario, "explain"), run, error)) {
            return false;
        }
    }
    return (exports->timeline == NULL || timeline_write(&export, exports->timeline, error)) &&
           (exports->perfetto == NULL || perfetto_write(&export, exports->perfetto, error));
}
