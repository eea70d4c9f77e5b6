#include "sim/timing/step_time.h"

#include <math.h>

#include "sim/base/numbers.h"

/* What every rank needs for vLLM to split a batch in two. */
enum {
    DUAL_BATCH_DECODE_TOKENS = 32,
    DUAL_BATCH_PREFILL_TOKENS = 512
};

/* A batch as the GPU runs it. */
typedef struct {
    int64_t tokens;        /* of this rank, with padding */
    int64_t expert_tokens; /* of all ranks, with padding */
    int64_t routed_tokens; /* of all ranks, without: padding picks no experts of its own */
    int64_t passes;        /* through the weights */
    bool eager;
} Execution;

/* Memory traffic and compute, and how much of the one already hides behind the other. */
typedef struct {
    double memory_s, compute_s, hidden_s;
} Work;

/* base + slope x context */
typedef struct {
    int64_t base_ps, slope_ps;
} Line;

static int64_t to_ps(double time_s)
{
    return (int64_t)MIN(time_s * 1e12 + 0.5, (double)LONGEST_STEP_PS);
}

static bool all_within(const double *values, size_t count, double max)
{
    for (size_t i = 0; i < count; i++) {
        if (!(values[i] >= 0 && values[i] <= max)) {
            return false;
        }
    }
    return true;
}

bool step_model_check(const KvsimStepModel *model, KvsimError *error)
{
    const double times[] = {model->fixed_s,          model->sequence_s,    model->token_overhead_s,
                            model->weight_read_s,    model->token_s,       model->expert_read_s,
                            model->expert_token_s,   model->kv_read_s,     model->attention_pair_s,
                            model->window_kv_read_s, model->window_pair_s, model->mixed_kv_read_s};
    const double shares[] = {model->expert_share, model->serial_share, model->tile_overlap};
    if (!all_within(times, COUNT_OF(times), 1e6)) {
        return FAIL(error, "step-time coefficients must be from 0 to 1,000,000 seconds");
    }
    if (!all_within(shares, COUNT_OF(shares), 1)) {
        return FAIL(error, "the step model's expert_share, serial_share and tile_overlap must be "
                           "from 0 to 1");
    }
    if (!all_within(&model->window_tokens, 1, KVSIM_MAX_TOKENS)) {
        return FAIL(error, "the step model's window_tokens must be from 0 to %d", KVSIM_MAX_TOKENS);
    }
    return model->fixed_s + model->weight_read_s + model->token_s > 0 ||
           FAIL(error, "a step must take some time: set a step-time coefficient");
}

bool step_operators_check(const KvsimStepOperators *operators, KvsimError *error)
{
    const double sizes[] = {operators->launch_s,       operators->one_shot_token_s,
                            operators->ring_latency_s, operators->expert_imbalance,
                            operators->graph_tokens,   operators->expert_ranks};
    const double shares[] = {operators->expert_serial_share, operators->dual_batch_share};
    return (all_within(sizes, COUNT_OF(sizes), 1e6) && all_within(shares, COUNT_OF(shares), 1)) ||
           FAIL(error, "the step operators' shares must be from 0 to 1, and their other fields "
                       "from 0 to 1,000,000");
}

/* ---- How a batch is run ---- */

/* vLLM captures graphs of 1, 2 and 4 tokens, of multiples of 8 up to 256, and then of 16. */
static int64_t graph_size(int64_t tokens)
{
    const int64_t multiple = tokens <= 2 ? 1 : tokens <= 4 ? 4 : tokens <= 256 ? 8 : 16;
    return (tokens + multiple - 1) & -multiple;
}

/* Ranks in lockstep use a graph only if all can, and are then padded to the largest. */
static Execution execution_of(const KvsimStepOperators *operators, const StepShape *shape)
{
    const int64_t ranks = operators != NULL ? MAX(1, operators->expert_ranks) : 1;
    const int64_t routed =
        shape->all_rank_tokens > 0 ? shape->all_rank_tokens : ranks * shape->tokens;
    Execution execution = {shape->tokens, routed, routed, .passes = 1};
    if (operators == NULL) {
        return execution;
    }
    const bool prefills = shape->prefill_tokens > 0;
    const int64_t largest = MAX(shape->tokens, shape->largest_rank_tokens);
    execution.eager =
        largest > operators->graph_tokens || (prefills && !operators->graphs_take_prefills);
    if (operators->dual_batch_share > 0 &&
        shape->smallest_rank_tokens >=
            (prefills ? DUAL_BATCH_PREFILL_TOKENS : DUAL_BATCH_DECODE_TOKENS)) {
        execution.passes = 2;
    }
    if (!execution.eager || execution.passes > 1) {
        execution.tokens =
            execution.eager ? largest : MIN(graph_size(largest), operators->graph_tokens);
        execution.expert_tokens = MAX(routed, ranks * execution.tokens);
    }
    return execution;
}

/* ---- Its work ---- */

/* The expected share of experts that some token uses, if tokens choose independently. The power is
 * taken by squaring, since pow() rounds differently from one C library to the next. */
static double touched_share(double share_per_token, int64_t tokens)
{
    double untouched = 1;
    double power = 1 - share_per_token;
    for (; tokens > 0 && untouched > 1e-9; tokens >>= 1) {
        untouched *= tokens & 1 ? power : 1;
        power *= power;
    }
    return 1 - untouched;
}

/* The same where some experts are more popular than others. The form is exact for one token, and
 * for many if popularity is exponentially distributed. */
static double unevenly_touched_share(double share_per_token, double tokens, double imbalance)
{
    const double mean =
        MIN(1, tokens * share_per_token / (1 + MAX(0, tokens - 1) * share_per_token));
    return imbalance > 0 ? MIN(1, mean + imbalance * sqrt(mean * (1 - mean))) : mean;
}

static void add_products(Work *work, double read_s, double compute_s, double serial_share)
{
    work->memory_s += read_s;
    work->compute_s += compute_s;
    work->hidden_s += (1 - serial_share) * MIN(read_s, compute_s);
}

static void add_experts(Work *work, const KvsimStepModel *model,
                        const KvsimStepOperators *operators, const Execution *execution)
{
    const double compute_s = model->expert_token_s * (double)execution->expert_tokens;
    if (operators == NULL) {
        add_products(work,
                     model->expert_read_s *
                         touched_share(model->expert_share, execution->routed_tokens),
                     compute_s, model->serial_share);
        return;
    }
    const double passes = (double)execution->passes;
    const double touched =
        unevenly_touched_share(model->expert_share, (double)execution->routed_tokens / passes,
                               operators->expert_imbalance);
    add_products(work, passes * touched * model->expert_read_s, compute_s,
                 operators->expert_serial_share);
}

/* Everything but the overheads and the decoding requests' KV reads. */
static Work batch_work(const KvsimStepModel *model, const KvsimStepOperators *operators,
                       const StepShape *shape, const Execution *execution)
{
    const double pairs = (double)shape->attention_pairs;
    Work work = {.compute_s = model->attention_pair_s * pairs};
    add_products(&work, model->weight_read_s * (double)execution->passes,
                 model->token_s * (double)execution->tokens, model->serial_share);
    if (model->expert_share > 0) {
        add_experts(&work, model, operators, execution);
    }
    if (model->window_tokens > 0) {
        work.compute_s +=
            model->window_pair_s * MIN(pairs, model->window_tokens * (double)shape->prefill_tokens);
    }
    return work;
}

/* Kernel latencies, sampling, norms and collectives: what no other work hides. */
static double batch_overhead_s(const KvsimStepModel *model, const KvsimStepOperators *operators,
                               const StepShape *shape, const Execution *execution)
{
    const double tokens = (double)execution->tokens;
    const double exposed = execution->passes > 1 ? 1 - operators->dual_batch_share : 1;
    const double overhead_s = model->fixed_s * (double)execution->passes +
                              model->sequence_s * (double)shape->sequences +
                              model->token_overhead_s * exposed * tokens;
    return operators == NULL
               ? overhead_s
               : overhead_s + MIN(operators->one_shot_token_s * tokens, operators->ring_latency_s);
}

/* ---- Its time, as a line in the context ---- */

static Wide line_at(Line line, int64_t context_tokens)
{
    return line.base_ps + (Wide)line.slope_ps * context_tokens;
}

static StepTime on_line(Line line, int64_t context_tokens, int64_t last_context_tokens)
{
    const Wide time_ps = line_at(line, context_tokens);
    if (time_ps >= LONGEST_STEP_PS) {
        return (StepTime){LONGEST_STEP_PS, 0, INT64_MAX};
    }
    return (StepTime){(int64_t)time_ps, line.slope_ps, last_context_tokens};
}

/* The higher of two lines, of which `steep` rises at least as fast. */
static StepTime on_higher_line(Line flat, Line steep, int64_t context_tokens,
                               int64_t last_context_tokens)
{
    if (line_at(steep, context_tokens) >= line_at(flat, context_tokens)) {
        return on_line(steep, context_tokens, last_context_tokens);
    }
    if (steep.slope_ps > flat.slope_ps) {
        const int64_t crossing = (flat.base_ps - steep.base_ps) / (steep.slope_ps - flat.slope_ps);
        last_context_tokens = MIN(last_context_tokens, crossing);
    }
    return on_line(flat, context_tokens, last_context_tokens);
}

/* `other_s`, plus a share of the KV reads. Window layers stop growing at `filled_tokens`. */
static inline Line step_line(const KvsimStepModel *model, double other_s, double kv_share,
                             const StepShape *shape, int64_t filled_tokens)
{
    const double read_s =
        model->kv_read_s + (shape->prefill_tokens > 0 ? model->mixed_kv_read_s : 0);
    Line line = {MAX(to_ps(other_s), PS_PER_NS), to_ps(kv_share * read_s)};
    if (model->window_tokens > 0) {
        const int64_t slope_ps = to_ps(kv_share * model->window_kv_read_s);
        if (shape->context_tokens <= filled_tokens) {
            line.slope_ps += slope_ps;
        } else {
            line.base_ps += (int64_t)MIN((Wide)slope_ps * filled_tokens, LONGEST_STEP_PS);
        }
    }
    return line;
}

/* The summed context at which the decoding requests' mean fills a sliding window. */
static int64_t window_filled_tokens(const KvsimStepModel *model, const StepShape *shape)
{
    const int64_t decoding = MIN(shape->sequences, shape->tokens - shape->prefill_tokens);
    return model->window_tokens > 0 ? decoding * (int64_t)model->window_tokens : INT64_MAX;
}

static StepTime gpu_time(const KvsimStepModel *model, const KvsimStepOperators *operators,
                         const StepShape *shape, const Execution *execution)
{
    const Work work = batch_work(model, operators, shape, execution);
    const double overhead_s = batch_overhead_s(model, operators, shape, execution);
    const int64_t context = shape->context_tokens;
    const int64_t filled = window_filled_tokens(model, shape);
    const int64_t last = context <= filled ? filled : INT64_MAX;
    const double kept = 1 - model->tile_overlap;
    const double exposed_s = kept * (work.memory_s - work.hidden_s);
    const Line line =
        step_line(model, overhead_s + work.compute_s + exposed_s, kept, shape, filled);
    if (model->tile_overlap == 0) {
        return on_line(line, context, last);
    }
    /* Traffic hides only while there is compute to hide behind, so memory is the floor. */
    const Line memory = step_line(model, overhead_s + work.memory_s, 1, shape, filled);
    return on_higher_line(line, memory, context, last);
}

/* The GPU runs each kernel as the host launches it, so the slower of the two sets the time. */
StepTime step_time_by_operator(const KvsimStepModel *model, const KvsimStepOperators *operators,
                               const StepShape *shape)
{
    const Execution execution = execution_of(operators, shape);
    const StepTime gpu = gpu_time(model, operators, shape, &execution);
    const int64_t launch_ps = execution.eager ? to_ps(operators->launch_s) : 0;
    if (gpu.time_ps >= launch_ps) {
        return gpu;
    }
    const int64_t crossing =
        gpu.ps_per_context_token > 0
            ? shape->context_tokens + (launch_ps - gpu.time_ps) / gpu.ps_per_context_token
            : INT64_MAX;
    return (StepTime){launch_ps, 0, MIN(crossing, gpu.last_context_tokens)};
}
