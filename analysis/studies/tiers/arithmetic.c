#include "analysis/studies/tiers/arithmetic.h"

#include <math.h>

#include "analysis/common/units.h"
#include "scenarios/parse/unused.h"
#include "scenarios/plan.h"
#include "sim/base/text.h"

/* 500 x 50 x (1 - 0.95) is 1,250, and not 1,250.000000000001. */
static double without_dust(double value)
{
    if (value == 0 || isnan(value)) {
        return value;
    }
    const double places = 11 - floor(log10(value));
    return places >= 0 ? round(value * pow(10, places)) / pow(10, places) : round(value);
}

void tier_capacity_to_json(Arena *arena, const Scenario *scenario, double bytes_per_token,
                           double working_set_tokens, cJSON *result)
{
    const double stored = (bytes_per_token + scenario_number(scenario, "metadata-bytes")) *
                          working_set_tokens * (1 + scenario_number(scenario, "redundancy"));
    json_add_number(arena, result, "bytes_per_token", bytes_per_token);
    json_add_number(arena, result, "working_set_tokens", working_set_tokens);
    json_add_number(arena, result, "capacity_before_headroom_bytes", ceil(without_dust(stored)));
    json_add_number(arena, result, "capacity_bytes",
                    ceil(without_dust(stored * scenario_number(scenario, "headroom"))));
}

static bool read_token_bytes(Arena *arena, const Scenario *scenario, double *bytes,
                             KvsimError *error)
{
    *bytes = scenario_number(scenario, "bytes-per-token");
    if (!scenario_has(scenario, "model") && !scenario_has(scenario, "kv-bytes-per-token")) {
        return *bytes > 0 || FAIL(error, "give the size of a token: --bytes-per-token or --model");
    }
    if (*bytes > 0) {
        return FAIL(error,
                    "--bytes-per-token cannot go with --model or --kv-bytes-per-token, which "
                    "give it");
    }
    Scenario *bare = scenario_copy(arena, scenario);
    scenario_default(bare, "kv-blocks", STAND_IN_BLOCKS); /* nothing is replayed */
    if (!scenario_has(scenario, "gpu") || !scenario_has(scenario, "model")) {
        scenario_default(bare, "step-time", "1");
    }
    Plan plan;
    if (!plan_configure(arena, bare, &plan, error)) {
        return false;
    }
    *bytes = (double)plan.config.engine.block_bytes / plan.config.engine.block_size;
    return true;
}

static bool read_working_set(Arena *arena, const Scenario *scenario, double *tokens,
                             KvsimError *error)
{
    if (scenario_has(scenario, "working-set-tokens")) {
        *tokens = scenario_number(scenario, "working-set-tokens");
        return refuse_unused(arena, scenario, "contexts context-tokens reuse",
                             "cannot go with --working-set-tokens, which states the working set",
                             error);
    }
    *tokens = without_dust(scenario_number(scenario, "contexts") *
                           scenario_number(scenario, "context-tokens") *
                           scenario_number(scenario, "reuse"));
    return *tokens > 0 ||
           FAIL(error,
                "give requests to measure (--trace FILE or --preset NAME), or a working set: "
                "--working-set-tokens, or --contexts and --context-tokens");
}

/* NaN if no load is given. */
static bool read_misses(Arena *arena, const Scenario *scenario, double *misses_per_s,
                        KvsimError *error)
{
    const int given = scenario_has(scenario, "request-rate") +
                      scenario_has(scenario, "tokens-per-request") +
                      scenario_has(scenario, "target-hit-rate");
    if (given == 0) {
        *misses_per_s = NAN;
        return refuse_unused(arena, scenario, "reads-per-miss writes-per-miss",
                             "needs --request-rate, --tokens-per-request and --target-hit-rate",
                             error);
    }
    *misses_per_s = scenario_number(scenario, "request-rate") *
                    scenario_number(scenario, "tokens-per-request") *
                    (1 - scenario_number(scenario, "target-hit-rate"));
    return given == 3 || FAIL(error, "throughput needs all of --request-rate, --tokens-per-request "
                                     "and --target-hit-rate, the hit rate of the level above");
}

static void add_throughput(Arena *arena, const Scenario *scenario, double bytes_per_token,
                           double misses_per_s, cJSON *result)
{
    const double reads = misses_per_s * scenario_number(scenario, "reads-per-miss");
    const double writes = misses_per_s * scenario_number(scenario, "writes-per-miss") *
                          (1 + scenario_number(scenario, "redundancy"));
    const double operation_bytes = bytes_per_token + scenario_number(scenario, "metadata-bytes");
    json_add_number(arena, result, "misses_per_s", without_dust(misses_per_s));
    json_add_number(arena, result, "write_iops", without_dust(writes));
    json_add_number(arena, result, "iops", without_dust(reads + writes));
    json_add_number(arena, result, "bandwidth_bytes_per_s",
                    without_dust((reads + writes) * operation_bytes));
}

static const char *finding_of(Arena *arena, const cJSON *result)
{
    const double iops = json_number_at(result, "iops", NAN);
    Text text = {.arena = arena};
    text_add(&text, "Provide %s (%s before headroom)",
             show_capacity(arena, json_number_at(result, "capacity_bytes", NAN)),
             show_capacity(arena, json_number_at(result, "capacity_before_headroom_bytes", NAN)));
    if (isnan(iops)) {
        text_add(&text, ". For how fast it must be, add --request-rate, --tokens-per-request and "
                        "--target-hit-rate.");
    } else {
        text_add(&text, ", able to sustain %s IOPS and %s/s.", show_number(arena, iops),
                 show_bytes_si(arena, json_number_at(result, "bandwidth_bytes_per_s", NAN)));
    }
    return text_string(&text);
}

bool tiers_from_figures(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    const Scenario *scenario = study->scenario;
    double tokens = 0;
    double token_bytes = 0;
    double misses_per_s = 0;
    if (!read_working_set(arena, scenario, &tokens, error) ||
        !read_token_bytes(arena, scenario, &token_bytes, error) ||
        !read_misses(arena, scenario, &misses_per_s, error) ||
        !refuse_unused(
            arena, scenario,
            "ttl max-dram latency-budget rebuild-time rebuild-share max-rejected slo tier",
            "needs requests to replay: give --trace FILE or --preset NAME", error)) {
        return false;
    }
    *result = result_create(arena, "tiers", scenario);
    json_add_string(arena, *result, "answer", "figures");
    tier_capacity_to_json(arena, scenario, token_bytes, tokens, *result);
    add_throughput(arena, scenario, token_bytes, misses_per_s, *result);
    json_add_string(arena, *result, "finding", finding_of(arena, *result));
    Notes notes = {.arena = arena};
    notes_add(&notes, "This is arithmetic on the figures given, and throughput is a mean. A trace "
                      "gives the peaks too.");
    warn_of_replay_options(scenario, "", &notes);
    notes_to_json(arena, &notes, *result);
    return true;
}
