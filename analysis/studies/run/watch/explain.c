#include <inttypes.h>

#include "analysis/common/units.h"
#include "analysis/studies/run/watch/exports.h"
#include "sim/base/text.h"

/* A request that is preempted again and again still has a short story. */
enum {
    MAX_EVENTS = 60
};

typedef struct {
    Arena *arena;
    int64_t id;
    const char *pool_noun;
    bool is_disaggregated;
    cJSON *events;
    int64_t event_count;
    int32_t waiting_on; /* the replica, or -1 */
    int32_t stays;      /* the queues that this attempt has joined */
    bool has_started;
    KvsimWait wait;
    int64_t wait_since_ns;
    int64_t waited_ns[KVSIM_WAIT_COUNT]; /* in this wait */
    const char *end;
} Story;

static const char *const WAITED_FOR[KVSIM_WAIT_COUNT] = {
    [KVSIM_WAIT_NONE] = "the step in progress",
    [KVSIM_WAIT_KV_BLOCKS] = "KV blocks",
    [KVSIM_WAIT_MAX_NUM_SEQS] = "a max_num_seqs slot",
    [KVSIM_WAIT_TOKEN_BUDGET] = "the token budget",
    [KVSIM_WAIT_POLICY] = "the policy's consent",
    [KVSIM_WAIT_ADAPTER] = "an adapter slot",
    [KVSIM_WAIT_TRANSFER] = "a transfer of its KV"};

static void tell(Story *story, int64_t time_ns, const char *kind, const char *text)
{
    story->event_count++;
    if (story->event_count <= MAX_EVENTS || story->end != NULL) {
        cJSON *event = json_add_object(story->arena, story->events, NULL);
        json_add_number(story->arena, event, "time_s", ns_to_s(time_ns));
        json_add_string(story->arena, event, "event", kind);
        json_add_string(story->arena, event, "text", text);
    }
}

static void wait_for(Story *story, int64_t time_ns, KvsimWait wait)
{
    story->waited_ns[story->wait] += time_ns - story->wait_since_ns;
    story->wait_since_ns = time_ns;
    story->wait = wait;
}

static void start_waiting(Story *story, const KvsimMoment *moment, KvsimWait wait)
{
    story->waiting_on = moment->replica;
    story->wait_since_ns = moment->time_ns;
    story->wait = wait;
}

/* A queue's head is what waits for blocks or a slot, and those behind it wait for the same. */
static void stop_waiting(Story *story, int64_t time_ns)
{
    if (story->waiting_on < 0) {
        return;
    }
    story->waiting_on = -1;
    wait_for(story, time_ns, KVSIM_WAIT_NONE);
    Text text = {.arena = story->arena};
    for (int wait = 0; wait < KVSIM_WAIT_COUNT; wait++) {
        if (story->waited_ns[wait] > 0) {
            text_add(&text, "%s%s for %s", text.length == 0 ? "had waited " : ", ",
                     show_time(story->arena, ns_to_s(story->waited_ns[wait])), WAITED_FOR[wait]);
        }
        story->waited_ns[wait] = 0;
    }
    if (text.length > 0) {
        tell(story, time_ns, "waited", text_string(&text));
    }
}

static const char *counted(const Story *story, int64_t count, const char *noun)
{
    return show_counted(story->arena, (double)count, noun);
}

static void tell_admission(Story *story, const KvsimMoment *moment)
{
    stop_waiting(story, moment->time_ns);
    tell(story, moment->time_ns, story->has_started ? "resumed" : "started",
         text_format(story->arena, "%s, with %s found in the cache, leaving %s",
                     story->has_started ? "resumed" : "started",
                     counted(story, moment->tokens, "token"),
                     counted(story, moment->blocks, "free block")));
    story->has_started = true;
}

static void tell_preemption(Story *story, const KvsimMoment *moment)
{
    const char *needy = moment->other_id == story->id
                            ? "it"
                            : text_format(story->arena, "request %" PRId64, moment->other_id);
    tell(story, moment->time_ns, "preempted",
         text_format(story->arena,
                     "was preempted with %s computed: %s needed %s, too few were free, and the "
                     "policy chose this victim",
                     counted(story, moment->tokens, "token"), needy,
                     counted(story, moment->blocks, "more block")));
    start_waiting(story, moment, KVSIM_WAIT_KV_BLOCKS);
}

static void tell_own_moment(Story *story, const KvsimMoment *moment)
{
    Arena *arena = story->arena;
    const char *tokens = counted(story, moment->tokens, "token");
    switch (moment->kind) {
    case KVSIM_MOMENT_QUEUED:
        stop_waiting(story, moment->time_ns);
        tell(story, moment->time_ns, "queued",
             text_format(arena, "joined the queue of %s %d, which had %s and %s", story->pool_noun,
                         moment->replica, counted(story, moment->waiting - 1, "other request"),
                         counted(story, moment->blocks, "free block")));
        story->stays++;
        story->has_started = false;
        start_waiting(story, moment, moment->wait);
        break;
    case KVSIM_MOMENT_LOADING:
        tell(story, moment->time_ns, "loading",
             text_format(arena, "began to load %s from %s", tokens,
                         story->is_disaggregated && story->stays > 1 ? "its prefiller"
                                                                     : "a lower tier"));
        wait_for(story, moment->time_ns, KVSIM_WAIT_TRANSFER);
        break;
    case KVSIM_MOMENT_ADMITTED:
        tell_admission(story, moment);
        break;
    case KVSIM_MOMENT_FIRST_TOKEN:
        tell(story, moment->time_ns, "first_token", "gave its first token");
        break;
    case KVSIM_MOMENT_PREEMPTED:
        tell_preemption(story, moment);
        break;
    case KVSIM_MOMENT_SWAPPED_OUT:
        tell(story, moment->time_ns, "swapped_out",
             text_format(arena, "had its %s swapped to the host", tokens));
        break;
    case KVSIM_MOMENT_BLOCKED:
        break;
    }
}

static void watch_moment(void *context, const KvsimMoment *moment)
{
    Story *story = context;
    if (moment->kind == KVSIM_MOMENT_BLOCKED) {
        if (moment->replica == story->waiting_on) {
            wait_for(story, moment->time_ns, moment->wait);
        }
    } else if (moment->id == story->id) {
        tell_own_moment(story, moment);
    }
}

static bool watch_end(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    (void)error;
    Story *story = context;
    if (outcome->id != story->id) {
        return true;
    }
    stop_waiting(story, outcome->finish_ns);
    story->stays = 0;
    story->end = outcome->will_retry ? NULL : kvsim_end_name(outcome->end);
    tell(story, outcome->finish_ns, "ended",
         text_format(story->arena, "ended as %s, %s after it arrived, with %s and %s%s",
                     kvsim_end_name(outcome->end),
                     show_time(story->arena, ns_to_s(outcome->finish_ns - outcome->arrival_ns)),
                     counted(story, outcome->prompt_tokens, "prompt token"),
                     counted(story, outcome->output_tokens, "output token"),
                     outcome->will_retry ? "; it will be tried again" : ""));
    return true;
}

bool explain_request(const Export *export, const char *policy, int64_t id, cJSON *run,
                     KvsimError *error)
{
    Arena *arena = export->arena;
    cJSON *explanation = json_add_object(arena, run, "explanation");
    json_add_integer(arena, explanation, "id", id);
    Story story = {.arena = arena,
                   .id = id,
                   .events = json_add_array(arena, explanation, "events"),
                   .pool_noun = export_pool_noun(export),
                   .is_disaggregated = export->plan->prefillers != NULL,
                   .waiting_on = -1};
    const KvsimObserver observer = {
        .context = &story, .request_ended = watch_end, .moment = watch_moment};
    if (!export_replay(export, policy, &observer, error)) {
        return false;
    }
    json_add_string(arena, explanation, "status", story.end);
    json_add_integer(arena, explanation, "events_left_out",
                     story.event_count - cJSON_GetArraySize(story.events));
    return story.end != NULL ||
           FAIL(error,
                "--explain: no request with id %" PRId64 " was replayed; ids count the trace's "
                "rows from 0, and --requests FILE lists them",
                id);
}
