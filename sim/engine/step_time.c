#include "sim/engine/step_time.h"

#include "sim/base/numbers.h"

static int64_t to_ps(double time_s)
{
    return (int64_t)MIN(time_s * 1e12 + 0.5, (double)LONGEST_STEP_PS);
}

bool step_model_check(const KvsimStepModel *model, KvsimError *error)
{
    const double terms[] = {model->fixed_s, model->weight_read_s, model->token_s, model->kv_read_s,
                            model->attention_pair_s};
    for (size_t i = 0; i < COUNT_OF(terms); i++) {
        if (!(terms[i] >= 0 && terms[i] <= 1e6)) {
            return FAIL(error, "step-time coefficients must be from 0 to 1,000,000 seconds");
        }
    }
    return model->fixed_s + model->weight_read_s + model->token_s > 0 ||
           FAIL(error, "a step must take some time: set a step-time coefficient");
}

StepTime step_time(const KvsimStepModel *model, const StepShape *shape)
{
    const double matmul_s = MAX(model->weight_read_s, model->token_s * (double)shape->tokens);
    const double attention_s = model->attention_pair_s * (double)shape->attention_pairs;
    const int64_t base_ps = MAX(to_ps(model->fixed_s + matmul_s + attention_s), PS_PER_NS);
    const int64_t slope_ps = to_ps(model->kv_read_s);
    const Wide time_ps = base_ps + (Wide)slope_ps * shape->context_tokens;
    if (time_ps >= LONGEST_STEP_PS) {
        return (StepTime){LONGEST_STEP_PS, 0, INT64_MAX};
    }
    return (StepTime){(int64_t)time_ps, slope_ps, INT64_MAX};
}
