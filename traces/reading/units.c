#include "traces/reading/units.h"

#include <math.h>

#include "traces/reading/scalars.h"

enum {
    FIRST_LIKELY_SERIAL_DAY = 42005, /* the years 2015 to 2039, as a spreadsheet counts them */
    LAST_LIKELY_SERIAL_DAY = 51135,
    MAX_SERIAL_SPAN_DAYS = 400,
    SECONDS_PER_DAY = 86400,
    MIN_ROWS_TO_REFUSE = 10,
    MIN_ROWS_TO_DOUBT_WHOLE = 50,
    MIN_TIMED_OUTPUT_TOKENS = 8
};

/* A trace that is over this soon ends before most of its requests would. */
static const double BRIEF_TRACE_S = 10;
static const double BUSY_PER_S = 20, VERY_BUSY_PER_S = 200, IMPLAUSIBLE_PER_S = 1000;
static const double IMPOSSIBLE_PER_S = 1e5;
static const double SPARSE_GAP_S = 100;
/* Servers take 1 ms to 1 s a token; a wrong unit is out by 1,000. */
static const double SLOWEST_TOKEN_S = 3, FASTEST_TOKEN_S = 2e-4;

static bool is_near_whole(double number, double tolerance)
{
    return fabs(number - round(number)) <= tolerance;
}

void units_weigh_arrival(Reader *reader, const Row *row)
{
    UnitEvidence *evidence = &reader->census.units;
    if (evidence->column == NULL && reader_value(reader, FIELD_ARRIVAL) != NULL) {
        const Column *column = reader->bindings.columns[FIELD_ARRIVAL];
        evidence->column = column->name;
        evidence->unit_ns = reader->options->time_unit_ns == NO_UNIT ? column->unit_ns : NO_UNIT;
    }
    const double days = share_of((double)row->arrival_ns, (double)evidence->unit_ns);
    evidence->outside_serial_days |=
        days < FIRST_LIKELY_SERIAL_DAY || days > LAST_LIKELY_SERIAL_DAY;
    evidence->has_long_fraction |= !is_near_whole(days * 1e4, 1e-6);
    evidence->is_off_the_second |= !is_near_whole(days * SECONDS_PER_DAY, 1e-3);
}

void units_weigh_latency(UnitEvidence *evidence, const Row *row)
{
    if (row->observed.latency_ns > 0 && row->output_tokens >= MIN_TIMED_OUTPUT_TOKENS) {
        const double token_s =
            ns_to_s(row->observed.latency_ns - MAX(row->observed.ttft_ns, INT64_C(0))) /
            row->output_tokens;
        evidence->timed_outputs++;
        evidence->too_slow += token_s > SLOWEST_TOKEN_S;
        evidence->too_fast += token_s < FASTEST_TOKEN_S;
    }
}

static bool check_serial_days(Reader *reader, double span_days, double per_s, KvsimError *error)
{
    const UnitEvidence *evidence = &reader->census.units;
    const Survey *survey = &reader->census.survey;
    if (evidence->outside_serial_days || span_days > MAX_SERIAL_SPAN_DAYS ||
        common_divisor(survey->step_ns, survey->first_ns) % evidence->unit_ns == 0) {
        return true;
    }
    const bool is_too_brief =
        survey->timed_rows >= MIN_ROWS_TO_REFUSE && span_days < 1 && per_s >= VERY_BUSY_PER_S;
    if (is_too_brief || (evidence->has_long_fraction && !evidence->is_off_the_second)) {
        return FAIL(error,
                    "%s holds a spreadsheet's serial dates, which span %.3g days; give "
                    "--time-unit days, or --time-unit s if they really are seconds",
                    evidence->column, span_days);
    }
    reader_warn(reader,
                "%s may hold a spreadsheet's serial dates. If so, the trace lasts %.3g days: give "
                "--time-unit days.",
                evidence->column, span_days);
    return true;
}

/* GuideLLM replays files with Mooncake's keys whose times are in seconds. */
static bool check_milliseconds(Reader *reader, double span_s, double per_s, KvsimError *error)
{
    const Survey *survey = &reader->census.survey;
    const bool has_fractions = survey->step_ns % MILLISECONDS != 0;
    const bool brief = span_s < BRIEF_TRACE_S;
    const char *doubt = text_format(
        reader->arena,
        "%s should be in milliseconds, but then %lld requests arrive in %.3g s; in seconds they "
        "take %.1f s",
        reader->census.units.column, (long long)survey->timed_rows, span_s, 1000 * span_s);
    if (has_fractions && survey->timed_rows >= MIN_ROWS_TO_REFUSE &&
        per_s >= (brief ? BUSY_PER_S : IMPLAUSIBLE_PER_S)) {
        return FAIL(error, "%s. Say which is meant with --time-unit s or --time-unit ms", doubt);
    }
    const bool is_crowded = brief || (double)survey->timed_rows >= IMPLAUSIBLE_PER_S * span_s;
    if (has_fractions ? per_s >= BUSY_PER_S
                      : is_crowded && survey->timed_rows >= MIN_ROWS_TO_DOUBT_WHOLE &&
                            per_s >= VERY_BUSY_PER_S) {
        reader_warn(reader, "%s. If that is meant, give --time-unit s.", doubt);
    }
    return true;
}

/* Whole numbers that are far apart may count a smaller unit, and a crowd a larger one. */
static void check_pace(Reader *reader, double span_s, double per_s)
{
    const Survey *survey = &reader->census.survey;
    const UnitEvidence *evidence = &reader->census.units;
    const bool in_seconds = evidence->unit_ns == SECONDS;
    if ((in_seconds || evidence->unit_ns == MILLISECONDS) && survey->step_ns == evidence->unit_ns &&
        survey->followers == 0 && !reader->format->has_whole_seconds && per_s < 1 / SPARSE_GAP_S) {
        reader_warn(reader,
                    "%s is read as %s, which puts %.0f s between arrivals. If it is in %s, the "
                    "trace lasts %.1f s: give --time-unit %s.",
                    evidence->column, in_seconds ? "seconds" : "milliseconds", 1 / per_s,
                    in_seconds ? "milliseconds" : "microseconds", span_s / 1000,
                    in_seconds ? "ms" : "us");
    } else if (evidence->unit_ns < MILLISECONDS && per_s >= IMPOSSIBLE_PER_S) {
        reader_warn(reader,
                    "By the unit in the name of %s, %lld requests arrive in %.3g s. If it is in "
                    "another unit, give --time-unit.",
                    evidence->column, (long long)survey->timed_rows, span_s);
    }
}

static void check_latencies(Reader *reader)
{
    const UnitEvidence *evidence = &reader->census.units;
    if (evidence->timed_outputs >= MIN_ROWS_TO_REFUSE &&
        10 * MAX(evidence->too_slow, evidence->too_fast) >= 9 * evidence->timed_outputs) {
        const bool slow = evidence->too_slow > evidence->too_fast;
        reader_warn(reader,
                    "The measured latencies come to %s an output token, so their unit is probably "
                    "wrong. Name it with --columns, as in observed_latency_%s=NAME.",
                    slow ? "over 3 s" : "under 0.2 ms", slow ? "ms" : "s");
    }
}

bool units_check(Reader *reader, KvsimError *error)
{
    const Survey *survey = &reader->census.survey;
    const int64_t unit_ns = reader->census.units.unit_ns;
    const int64_t span_ns = survey->last_ns - survey->first_ns;
    check_latencies(reader);
    /* Dates and epochs show their own unit. */
    if (unit_ns == NO_UNIT || span_ns == 0 || survey->first_ns >= EPOCH_FROM_NS) {
        return true;
    }
    const double span_s = ns_to_s(survey_busy_span_ns(survey));
    const double per_s = (double)(survey->timed_rows - survey->tied_rows - 1) / span_s;
    if (survey->timed_rows >= MIN_ROWS_TO_DOUBT_WHOLE) {
        check_pace(reader, span_s, per_s);
    }
    return check_serial_days(reader, (double)span_ns / (double)unit_ns, per_s, error) &&
           (unit_ns != MILLISECONDS || check_milliseconds(reader, span_s, per_s, error));
}
