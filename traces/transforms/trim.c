#include "traces/transforms/trim.h"

typedef struct {
    KvsimSource input;
    Trim trim;
    int64_t sent, measured;
    int64_t client, turn; /* of the request being read */
} Trimmer;

static KvsimNext finish(const Trimmer *trimmer, KvsimError *error)
{
    if (trimmer->measured > 0) {
        return KVSIM_NEXT_END;
    }
    if (trimmer->sent > 0) {
        error_set(error, KVSIM_BAD_INPUT,
                  "the warm-up takes all %lld requests, and leaves none to measure: shorten it",
                  (long long)trimmer->sent);
    } else {
        error_set(error, KVSIM_BAD_INPUT,
                  "no request arrives in that time: check --from, --until, the duration and the "
                  "rate");
    }
    return KVSIM_NEXT_ERROR;
}

/* How many requests start before this one. A closed loop's clients go in step. */
static int64_t place_of(Trimmer *trimmer, const KvsimRequest *request)
{
    if (trimmer->trim.clients == 0) {
        return trimmer->sent;
    }
    trimmer->client += trimmer->sent > 0 && !request->follows;
    trimmer->turn = request->follows ? trimmer->turn + 1 : 0;
    return trimmer->turn * trimmer->trim.clients + trimmer->client;
}

static KvsimNext next_trimmed(void *context, KvsimRequest *request, KvsimError *error)
{
    Trimmer *trimmer = context;
    const Trim *trim = &trimmer->trim;
    const KvsimNext next = trim->limit > 0 && trimmer->sent == trim->limit
                               ? KVSIM_NEXT_END
                               : source_next(&trimmer->input, request, error);
    if (next != KVSIM_NEXT_REQUEST) {
        return next == KVSIM_NEXT_END ? finish(trimmer, error) : next;
    }
    const int64_t place = place_of(trimmer, request);
    request->warmup |= place < trim->warmup_requests || request->arrival_ns < trim->warmup_until_ns;
    trimmer->sent++;
    trimmer->measured += !request->warmup;
    return next;
}

KvsimSource with_trim(Arena *arena, KvsimSource input, Trim trim)
{
    Trimmer *trimmer = ARENA_NEW(arena, Trimmer);
    *trimmer = (Trimmer){.input = input, .trim = trim};
    return (KvsimSource){.context = trimmer, .next = next_trimmed};
}

typedef struct {
    KvsimSource input;
    int32_t max_tokens;
} OutputLimiter;

static KvsimNext next_limited(void *context, KvsimRequest *request, KvsimError *error)
{
    OutputLimiter *limiter = context;
    const KvsimNext next = source_next(&limiter->input, request, error);
    if (next == KVSIM_NEXT_REQUEST && request->max_tokens == 0) {
        request->max_tokens = limiter->max_tokens;
    }
    return next;
}

KvsimSource with_max_tokens(Arena *arena, KvsimSource input, int32_t max_tokens)
{
    OutputLimiter *limiter = ARENA_NEW(arena, OutputLimiter);
    *limiter = (OutputLimiter){input, max_tokens};
    return (KvsimSource){.context = limiter, .next = next_limited};
}
