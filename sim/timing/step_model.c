#include "sim/timing/step_model.h"

#include "sim/base/numbers.h"

static const double MAX_FRONT_END_S = 1e6;

bool timing_check(const KvsimConfig *config, KvsimError *error)
{
    if (!(config->front_end_s >= 0 && config->front_end_s <= MAX_FRONT_END_S &&
          config->front_end_token_s >= 0 && config->front_end_token_s <= 1)) {
        return FAIL(error, "front_end_s must be from 0 to 1,000,000 seconds, and "
                           "front_end_token_s from 0 to 1");
    }
    return step_model_check(&config->step, error) &&
           (config->step_operators == NULL || step_operators_check(config->step_operators, error));
}

void step_model_init(StepModel *model, const KvsimConfig *config)
{
    *model = (StepModel){.config = config};
}

static StepTime time_of(const KvsimConfig *config, const StepShape *shape)
{
    return step_time_by_operator(&config->step, config->step_operators, shape);
}

/* Equal to time_of(), as far as the line from an empty context holds. */
static ALWAYS_INLINE StepTime decode_time(StepModel *model, const StepShape *shape)
{
    StepTime *known = &model->decode_times[shape->tokens];
    if (known->time_ps == 0) {
        *known = time_of(model->config,
                         &(StepShape){.sequences = shape->sequences, .tokens = shape->tokens});
    }
    const Wide time_ps = known->time_ps + (Wide)known->ps_per_context_token * shape->context_tokens;
    if (shape->context_tokens <= known->last_context_tokens && time_ps < LONGEST_STEP_PS) {
        return (StepTime){(int64_t)time_ps, known->ps_per_context_token,
                          known->last_context_tokens};
    }
    return time_of(model->config, shape);
}

ALWAYS_INLINE StepTime step_model_time(StepModel *model, const StepShape *shape)
{
    const bool decodes_alone = shape->prefill_tokens == 0 && shape->tokens == shape->sequences &&
                               shape->all_rank_tokens == 0;
    return decodes_alone && shape->tokens < KNOWN_DECODE_BATCHES ? decode_time(model, shape)
                                                                 : time_of(model->config, shape);
}

double prefill_alone_ns(const KvsimConfig *config, int64_t first_token, int64_t end_token)
{
    const int64_t tokens = end_token - first_token;
    const int64_t steps = ceil_div(tokens, config->engine.max_num_batched_tokens);
    const int64_t chunk = ceil_div(tokens, steps);
    const StepShape shape = {
        .sequences = 1,
        .tokens = chunk,
        .prefill_tokens = chunk,
        .attention_pairs = (tokens * first_token + tokens * (tokens + 1) / 2) / steps,
        .all_rank_tokens = chunk,
    };
    return (double)steps * (double)time_of(config, &shape).time_ps / (double)PS_PER_NS;
}

double prefill_cost_s(const KvsimConfig *config, double tokens)
{
    const KvsimStepModel *step = &config->step;
    const double token_s = step->token_s + step->expert_token_s + step->token_overhead_s +
                           step->fixed_s / config->engine.max_num_batched_tokens;
    return tokens * (token_s + tokens / 2 * step->attention_pair_s +
                     MIN(tokens / 2, step->window_tokens) * step->window_pair_s);
}

double step_fixed_cost_s(const KvsimConfig *config)
{
    return config->step.fixed_s + config->step.weight_read_s;
}

double full_step_compute_share(const KvsimConfig *config)
{
    const KvsimStepModel *step = &config->step;
    const double compute_s = config->engine.max_num_batched_tokens * step->token_s;
    return share_of(compute_s, step->fixed_s + MAX(step->weight_read_s, compute_s));
}

int64_t front_end_ns(const KvsimConfig *config, int32_t prompt_tokens)
{
    return s_to_ns(config->front_end_s + config->front_end_token_s * prompt_tokens);
}
