/* Two experiments on llm-d fleets of eight replicas, from the datasheet alone: the rate at which
 * each variant's mean TTFT passes 2 s. Stage k of a trace starts at 1000 k seconds. */
#include <math.h>
#include <string.h>

#include "tests/validate/validation.h"

enum {
    MAX_STAGES = 20
};
static const double KNEE_TTFT_S = 2;
#define STAGE_NS (1000 * NS_PER_S)

#define ROUTING                                                                                    \
    "\"engine\": \"vllm-0.19\", \"async_scheduling\": false, \"block_size\": 64, \"kv_blocks\": "  \
    "4802, "
#define WEIGHTS "weighted:gauges=published:queue_weight=1:kv_weight=1"
#define OFFLOAD "\"router\": \"" WEIGHTS ":prefix_weight=1:cpu_prefix_weight=1:lru_weight=1\", "

typedef struct {
    const char *experiment, *name, *settings;
    size_t warmup_stages;
} Variant;

/* Within an experiment, from the lowest measured TTFT at the highest rate to the highest. */
static const Variant variants[] = {
    {"route-73", "precise", ROUTING "\"router\": \"weighted:gauges=published:kv_events=on\"", 1},
    {"route-73", "estimated", ROUTING "\"router\": \"" WEIGHTS ":prefix_weight=1\"", 1},
    {"route-73", "random", ROUTING "\"router\": \"random\"", 1},
    {"route-73", "load", ROUTING "\"router\": \"" WEIGHTS ":prefix_weight=0\"", 1},
    {"offload-qwen", "cpu", OFFLOAD "\"tier\": [\"dram:200GiB\"], \"kv_blocks\": 18625", 0},
    {"offload-qwen", "hbm", OFFLOAD "\"kv_blocks\": 18625", 0},
};

typedef struct {
    double ttft_s[MAX_STAGES], requests[MAX_STAGES];
} StageSums;

/* The first stage whose mean TTFT is past the limit, or the count of stages if none is. */
typedef struct {
    size_t stage;
    double rate, last_ttft_s;
} Knee;

static bool add_to_stage(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    (void)error;
    StageSums *sums = context;
    const int64_t stage = MIN((outcome->arrival_ns + STAGE_NS / 100) / STAGE_NS, MAX_STAGES - 1);
    if (outcome->end == KVSIM_COMPLETED) {
        sums->ttft_s[stage] +=
            ns_to_s(outcome->first_token_ns - outcome->arrival_ns + outcome->front_end_ns);
        sums->requests[stage]++;
    }
    return true;
}

static Knee knee_of(const double *rates, const double *ttft_s, size_t stages)
{
    size_t stage = 0;
    while (stage < stages && ttft_s[stage] <= KNEE_TTFT_S) {
        stage++;
    }
    return (Knee){stage, stage < stages ? rates[stage] : INFINITY,
                  stages > 0 ? ttft_s[stages - 1] : NAN};
}

static const char *show_knee(Arena *arena, Knee knee)
{
    return text_format(arena, "%s; %.3g s at the highest rate",
                       isinf(knee.rate) ? "never" : text_format(arena, "%g a second", knee.rate),
                       knee.last_ttft_s);
}

/* Gives the measured knee and the simulated one. */
static void check_variant(Validation *validation, const cJSON *rows, const Variant *variant,
                          Knee knees[2])
{
    Arena *arena = validation->arena;
    StageSums sums = {0};
    replay_with(validation,
                make_scenario(validation, "replay",
                              "\"trace\": \"serving/fleet/%s.jsonl.gz\", \"model\": \"qwen3-32b\", "
                              "\"gpu\": \"h100-sxm\", "
                              "\"tensor_parallel_size\": 2, \"replicas\": 8, "
                              "\"policy\": \"lru\", %s",
                              variant->experiment, variant->settings),
                &(KvsimObserver){.context = &sums, .request_ended = add_to_stage});
    double rates[MAX_STAGES];
    double ttft_s[2][MAX_STAGES];
    size_t stages = 0;
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, rows) {
        const size_t stage = stages + variant->warmup_stages;
        if (cell_is(row, "experiment", variant->experiment) &&
            cell_is(row, "variant", variant->name) && stage < MAX_STAGES) {
            rates[stages] = cell_number(row, "rate");
            ttft_s[0][stages] = cell_number(row, "ttft_mean_s");
            ttft_s[1][stages++] = share_of(sums.ttft_s[stage], sums.requests[stage]);
        }
    }
    for (size_t side = 0; side < 2; side++) {
        knees[side] = knee_of(rates, ttft_s[side], stages);
    }
    const bool near = fabs((double)knees[1].stage - (double)knees[0].stage) <= 1 ||
                      fabs(knees[1].rate / knees[0].rate - 1) <= 0.2;
    report(validation,
           text_format(arena, "llm-d's %s, %s: mean TTFT passes 2 s (measured: %s)",
                       variant->experiment, variant->name, show_knee(arena, knees[0])),
           "within one stage or 20%", near, "%s", show_knee(arena, knees[1]));
}

/* Variants whose measured knees are further apart than the limit above must keep their order. */
void check_fleets(Validation *validation)
{
    const cJSON *rows = read_rows(validation, "serving/fleet/measured.csv");
    Knee knees[COUNT_OF(variants)][2];
    bool ordered = true;
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        check_variant(validation, rows, &variants[i], knees[i]);
        for (size_t better = 0; better < i; better++) {
            if (strcmp(variants[better].experiment, variants[i].experiment) == 0) {
                const bool apart = knees[better][0].stage > knees[i][0].stage + 1;
                ordered &= knees[better][1].stage >= knees[i][1].stage + apart;
            }
        }
    }
    report(validation, "The variants of each experiment, by that rate", "the measured order",
           ordered, "%s", ordered ? "in order" : "out of order");
}
