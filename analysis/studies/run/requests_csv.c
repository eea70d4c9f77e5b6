#include "analysis/studies/run/requests_csv.h"

#include <string.h>

#include "analysis/render/csv.h"
#include "sim/base/numbers.h"

enum {
    LONGEST_FIGURES_BYTES = 512 /* of a row, after its policy */
};

typedef struct {
    const Outputs *outputs;
    FILE *stream;
    char *row; /* starts with the policy's cell */
    size_t policy_length;
    bool has_kv_groups, has_stages;
} Writer;

bool requests_csv_open(Outputs *outputs, const KvsimConfig *config, const char *path, FILE **stream,
                       KvsimError *error)
{
    if (!outputs_open(outputs, path, stream, error)) {
        return false;
    }
    fputs("policy,id,arrival_s,scheduled_s,first_token_s,finish_s,prompt_tokens,output_tokens,"
          "cached_tokens,preemptions,replica,status,priority,attempt,warmup",
          *stream);
    fputs(config->kv_group_count > 1 ? ",unusable_tokens" : "", *stream);
    fputs(config->prefill != NULL ? ",prefill_replica,prefilled_s,copy_start_s,copy_end_s\n" : "\n",
          *stream);
    return true;
}

/* Each of these writes a comma and a cell, and returns the end. Through fprintf, the rows would
 * take several times as long as the replay. */

static char *put_integer(char *at, int64_t value)
{
    char digits[20];
    size_t count = 0;
    *at++ = ',';
    if (value < 0) {
        *at++ = '-';
    }
    uint64_t left = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do {
        digits[count++] = (char)('0' + left % 10);
        left /= 10;
    } while (left > 0);
    while (count > 0) {
        *at++ = digits[--count];
    }
    return at;
}

static char *put_text(char *at, const char *text)
{
    *at++ = ',';
    return stpcpy(at, text);
}

static char *put_time(char *at, int64_t time_ns)
{
    if (time_ns < 0) {
        return put_text(at, "");
    }
    at = put_integer(at, time_ns / NS_PER_S);
    int64_t left_ns = time_ns % NS_PER_S;
    if (left_ns > 0) {
        *at++ = '.';
    }
    while (left_ns > 0) {
        left_ns *= 10;
        *at++ = (char)('0' + left_ns / NS_PER_S);
        left_ns %= NS_PER_S;
    }
    return at;
}

static bool write_row(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    const Writer *writer = context;
    char *at = put_integer(writer->row + writer->policy_length, outcome->id);
    at = put_time(at, outcome->arrival_ns);
    at = put_time(at, outcome->scheduled_ns);
    at = put_time(at, outcome->first_token_ns);
    at = put_time(at, outcome->finish_ns);
    at = put_integer(at, outcome->prompt_tokens);
    at = put_integer(at, outcome->output_tokens);
    at = put_integer(at, outcome->cached_tokens);
    at = put_integer(at, outcome->preemptions);
    at = outcome->replica >= 0 ? put_integer(at, outcome->replica) : put_text(at, "");
    at = put_text(at, kvsim_end_name(outcome->end));
    at = put_integer(at, outcome->priority);
    at = put_integer(at, outcome->attempt);
    at = put_integer(at, outcome->warmup);
    if (writer->has_kv_groups) {
        at = put_integer(at, outcome->unusable_tokens);
    }
    if (writer->has_stages) {
        at = outcome->prefill_replica >= 0 ? put_integer(at, outcome->prefill_replica)
                                           : put_text(at, "");
        at = put_time(at, outcome->prefilled_ns);
        at = put_time(at, outcome->copy_start_ns);
        at = put_time(at, outcome->copy_end_ns);
    }
    *at++ = '\n';
    fwrite(writer->row, 1, (size_t)(at - writer->row), writer->stream);
    return outputs_check(writer->outputs, writer->stream, error);
}

KvsimObserver requests_csv_observer(Arena *arena, const Outputs *outputs, FILE *stream,
                                    const KvsimConfig *config, const char *policy)
{
    const char *cell = csv_cell(arena, policy);
    Writer *writer = ARENA_NEW(arena, Writer);
    *writer = (Writer){.outputs = outputs,
                       .stream = stream,
                       .row = ARENA_ARRAY(arena, char, strlen(cell) + LONGEST_FIGURES_BYTES),
                       .policy_length = strlen(cell),
                       .has_kv_groups = config->kv_group_count > 1,
                       .has_stages = config->prefill != NULL};
    memcpy(writer->row, cell, writer->policy_length);
    return (KvsimObserver){.context = writer, .request_ended = write_row};
}
