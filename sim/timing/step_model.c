#include "sim/timing/step_model.h"

#include "sim/base/numbers.h"

void step_model_init(StepModel *model, const KvsimConfig *config)
{
    *model = (StepModel){.config = config};
}

/* Equal to step_time(), as far as the line from an empty context holds. */
static StepTime decode_time(StepModel *model, const StepShape *shape)
{
    if (shape->tokens < KNOWN_DECODE_BATCHES) {
        StepTime *known = &model->decode_times[shape->tokens];
        if (known->time_ps == 0) {
            const StepShape empty = {.sequences = shape->sequences, .tokens = shape->tokens};
            *known = step_time(&model->config->step, &empty);
        }
        const Wide time_ps =
            known->time_ps + (Wide)known->ps_per_context_token * shape->context_tokens;
        if (shape->context_tokens <= known->last_context_tokens && time_ps < LONGEST_STEP_PS) {
            return (StepTime){(int64_t)time_ps, known->ps_per_context_token,
                              known->last_context_tokens};
        }
    }
    return step_time(&model->config->step, shape);
}

StepTime step_model_time(StepModel *model, const StepShape *shape)
{
    const bool decodes_only = shape->prefill_tokens == 0 && shape->tokens == shape->sequences;
    return decodes_only ? decode_time(model, shape) : step_time(&model->config->step, shape);
}
