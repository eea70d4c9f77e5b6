#include "analysis/studies/import/reuse_fit.h"

#include <math.h>

#include "analysis/common/replay.h"

enum {
    MAX_REPLAYS = 8,
    MAX_REPLAYED_REQUESTS = 20000
};

static const double NEAR_HIT_RATE = 0.01, NOTABLE_MISS = 0.03, MAX_HIT_RATE = 0.99;
static const double CHAT_GAP_S = 120, MIN_GAP_S = 1;
/* A lognormal gap with a sigma of 1 is within this many medians 19 times in 20. */
static const double GAPS_PER_RETENTION = 5;
static const double DEFAULT_STEP_S = 0.02;

/* At the server's own pace, so that the fit does not wait for a GPU or a calibration. */
static double replayed_hit_rate(const Server *server, double *pool_tokens)
{
    Arena *arena = arena_child(server->arena);
    const cJSON *histograms = json_at(server->measured, "histograms");
    const double step_s = json_number_at(histograms, "itl_s.mean",
                                         json_number_at(histograms, "tpot_s.mean", DEFAULT_STEP_S));
    Scenario *scenario = scenario_create(arena, "replay");
    KvsimError error;
    Plan plan;
    const KvsimResult *result = NULL;
    bool good = scenario_load_json(scenario, server_scenario(arena, server), NULL, &error) &&
                scenario_set_number(scenario, "step-time", step_s, &error) &&
                scenario_set(scenario, "profile", NULL, &error) &&
                scenario_set_number(scenario, "limit", MAX_REPLAYED_REQUESTS, &error);
    if (good && !scenario_has(scenario, "gpu") && !hardware_pool_is_set(scenario)) {
        good = scenario_set(scenario, "kv-blocks", STAND_IN_BLOCKS, &error);
    }
    good =
        good && plan_build(arena, scenario, NULL, &plan, &error) &&
        replay_run(arena, &(Replay){.plan = &plan, .policy = plan.config.policy}, &result, &error);
    const double hit_rate = good ? result->prefix_hit_rate : NAN;
    *pool_tokens = good ? (double)plan.config.engine.kv_blocks * plan.config.engine.block_size *
                              result->replica_count
                        : NAN;
    arena_destroy(arena);
    return hit_rate;
}

static void set_reuse(Arena *arena, cJSON *workload, double hit_rate, double gap_s,
                      double common_tokens)
{
    cJSON_DeleteItemFromObjectCaseSensitive(workload, "reuse");
    cJSON *reuse = json_add_object(arena, workload, "reuse");
    json_add_number(arena, reuse, "hit_rate", round(hit_rate * 1e4) / 1e4);
    json_add_number(arena, reuse, "common_tokens", round(fmin(common_tokens, KVSIM_MAX_TOKENS)));
    cJSON *gap = json_add_object(arena, reuse, "gap_s");
    json_add_string(arena, gap, "distribution", "lognormal");
    json_add_number(arena, gap, "median", round(gap_s));
    json_add_number(arena, gap, "sigma", 1);
    json_add_number(arena, gap, "max", 3600);
}

/* The hit rate grows with the shared prefix, in steps of a block, and more slowly as it passes the
 * shorter prompts. Returns the nearest that a bisection finds. */
static double fit_common_tokens(Server *server, cJSON *workload, double wanted, double gap_s,
                                double first_try_tokens, double *best_tokens)
{
    double best = NAN;
    double tokens = 0;
    double too_short = 0;
    double too_long = INFINITY;
    for (int i = 0; i < MAX_REPLAYS && !(fabs(wanted - best) <= NEAR_HIT_RATE) && too_long > 0;
         i++) {
        double pool_tokens = NAN;
        set_reuse(server->arena, workload, wanted, gap_s, tokens);
        const double found = replayed_hit_rate(server, &pool_tokens);
        if (i == 0 || fabs(wanted - found) < fabs(wanted - best)) {
            best = found;
            *best_tokens = tokens;
        }
        *(found < wanted ? &too_short : &too_long) = tokens;
        tokens =
            isinf(too_long) ? fmax(2 * too_short, first_try_tokens) : (too_short + too_long) / 2;
    }
    return best;
}

double reuse_fit(Server *server, const MeasuredTraffic *traffic, cJSON *workload)
{
    Arena *arena = server->arena;
    const double wanted = fmin(traffic->hit_rate, MAX_HIT_RATE);
    const double prompt_tokens = json_number_at(traffic->prompt_tokens, "mean", 1);
    const double new_tokens_per_s =
        traffic->rate_per_s *
        ((1 - wanted) * prompt_tokens + json_number_at(traffic->output_tokens, "mean", 1));
    double pool_tokens = NAN;
    double gap_s = CHAT_GAP_S;
    set_reuse(arena, workload, wanted, gap_s, 0);
    double found = replayed_hit_rate(server, &pool_tokens);
    if (wanted - found > NEAR_HIT_RATE) {
        gap_s =
            fmax(fmin(pool_tokens / new_tokens_per_s / GAPS_PER_RETENTION, CHAT_GAP_S), MIN_GAP_S);
    }
    double common_tokens = 0;
    if (fabs(wanted - found) > NEAR_HIT_RATE) {
        found = fit_common_tokens(server, workload, wanted, gap_s, wanted * prompt_tokens,
                                  &common_tokens);
    }
    set_reuse(arena, workload, wanted, gap_s, common_tokens);
    server_assume(
        server,
        "Metrics do not show which prompts share a prefix. The hit rate of %.1f%% is given "
        "by made-up conversations whose turns are about %.0f s apart%s. Reuse that the cache "
        "missed is unknown, so a larger cache or a better router may gain more than a replay "
        "shows.",
        100 * wanted, gap_s,
        common_tokens >= 1
            ? text_format(arena, ", and by %.0f tokens that all prompts share", common_tokens)
            : "");
    if (fabs(wanted - found) > NOTABLE_MISS) {
        notes_warn(
            &server->notes,
            "The workload's hit rate is %.1f%% in a replay, and the server's was %.1f%%. Check "
            "the router, the replicas and that prefix caching is on.",
            100 * found, 100 * wanted);
    }
    return found;
}
