#include "analysis/common/length_limits.h"

#include "analysis/common/units.h"
#include "traces/transforms/stream.h"

static void count_request(LengthLimits *limits, const KvsimRequest *request)
{
    const bool capped = request->max_tokens > 0 && request->max_tokens < request->output_tokens;
    const int32_t output_tokens = capped ? request->max_tokens : request->output_tokens;
    const int32_t room_tokens =
        limits->max_model_len > 0 ? limits->max_model_len - request->prompt_tokens : INT32_MAX;
    if (room_tokens <= 0) {
        limits->long_prompts++;
    } else if (room_tokens < output_tokens) {
        limits->cut_by_model++;
    } else {
        limits->cut_by_client += capped;
    }
}

static KvsimNext counted_next(void *context, KvsimRequest *request, KvsimError *error)
{
    LengthLimits *limits = context;
    const KvsimNext next = source_next(&limits->inner, request, error);
    if (next == KVSIM_NEXT_REQUEST && !request->warmup) {
        count_request(limits, request);
    }
    return next;
}

static bool counted_rewind(void *context, KvsimError *error)
{
    LengthLimits *limits = context;
    limits->long_prompts = limits->cut_by_model = limits->cut_by_client = 0;
    return limits->inner.rewind(limits->inner.context, error);
}

KvsimSource length_limits_source(LengthLimits *limits)
{
    return (KvsimSource){limits, counted_next, counted_rewind};
}

void length_limits_warn(const LengthLimits *limits, Notes *notes)
{
    Arena *arena = notes->arena;
    if (limits->long_prompts + limits->cut_by_model > 0) {
        notes_warn(notes,
                   "The context limit of %s (--max-model-len, or the model's own) rejects %s and "
                   "cuts %s short, so the load is lighter than the trace's.",
                   show_counted(arena, limits->max_model_len, "token"),
                   show_counted(arena, (double)limits->long_prompts, "prompt"),
                   show_counted(arena, (double)limits->cut_by_model, "output"));
    }
    if (limits->cut_by_client > 0) {
        notes_warn(notes, "The requests' own max_tokens cut %s short.",
                   show_counted(arena, (double)limits->cut_by_client, "output"));
    }
}
