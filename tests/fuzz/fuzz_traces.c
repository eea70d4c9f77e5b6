/* Every trace reader, through gzip and UTF-16. The input is a line of options, and then the file.
 * What loads must replay as the engine expects, and what does not must say why. */
#include <string.h>

#include "sim/base/numbers.h"
#include "tests/fuzz/fuzz.h"
#include "traces/trace.h"

/* Letters pick options, and "|COLUMNS|WHERE" may follow. */
static TraceOptions read_options(Arena *arena, const char *line)
{
    size_t count = 0;
    char **parts = text_split(arena, line, '|', &count);
    const char *letters = parts[0];
    const char *forced = strchr(letters, 'F');
    const TraceFormatInfo *format = forced != NULL ? trace_format_at(forced[1] & 31) : NULL;
    return (TraceOptions){
        .format = format != NULL ? format->name : NULL,
        .columns = count > 1 && parts[1][0] != '\0' ? parts[1] : NULL,
        .where = (const char *const *)parts + MIN(count, (size_t)2),
        .where_count = count - MIN(count, (size_t)2),
        .time_unit_ns =
            strchr(letters, 'D') != NULL ? 86400 * NS_PER_S : strchr(letters, 'n') != NULL,
        .skip_bad_rows = strchr(letters, 's') != NULL,
        .hash_block_size = strchr(letters, 'h') != NULL ? 3 : 0,
        .turns = strchr(letters, 'i') != NULL ? TRACE_TURNS_INCREMENTS : TRACE_TURNS_AUTO,
        .date_order = strchr(letters, 'd') != NULL ? TRACE_DATES_DAY_FIRST : TRACE_DATES_AUTO,
    };
}

static void check_request(const KvsimRequest *request)
{
    REQUIRE(request->prompt_tokens >= 1 && request->prompt_tokens <= KVSIM_MAX_TOKENS);
    REQUIRE(request->output_tokens >= 1 && request->output_tokens <= KVSIM_MAX_TOKENS);
    REQUIRE(request->arrival_ns >= 0 && request->arrival_ns <= KVSIM_MAX_TIME_NS);
    REQUIRE(request->think_ns >= 0 && request->think_ns <= KVSIM_MAX_TIME_NS);
    REQUIRE(request->replica < KVSIM_MAX_REPLICAS);
    for (int32_t i = 0; i < request->segment_count; i++) {
        REQUIRE(request->segments[i].end_token > (i > 0 ? request->segments[i - 1].end_token : 0));
    }
}

static void check_replay(Arena *arena, const Trace *trace)
{
    const TraceFacts *facts = trace_facts(trace);
    const KvsimSource source = trace_source(arena, trace);
    KvsimRequest request;
    KvsimError error;
    int64_t count = 0;
    int64_t last_ns = 0;
    for (; source.next(source.context, &request, &error) == KVSIM_NEXT_REQUEST; count++) {
        check_request(&request);
        REQUIRE(request.follows ? count > 0 : request.arrival_ns >= last_ns);
        last_ns = request.follows ? last_ns : request.arrival_ns;
    }
    REQUIRE(count == facts->requests - facts->failed);
}

static void fuzz_one(Arena *arena, char *text, size_t length)
{
    char *line_end = memchr(text, '\n', length);
    if (line_end == NULL) {
        return;
    }
    *line_end = '\0';
    const TraceOptions options = read_options(arena, text);
    KvsimError error = {0};
    Trace *trace = NULL;
    if (trace_load_bytes(arena, "input", line_end + 1, length - (size_t)(line_end + 1 - text),
                         &options, &trace, &error)) {
        check_replay(arena, trace);
    } else {
        REQUIRE(error.status == KVSIM_BAD_INPUT && error.message[0] != '\0');
    }
}
