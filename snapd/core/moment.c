/*
 * The C library converts times only in the zone that TZ names, and each caller has its own. Calling
 * setenv() would race with other threads' getenv(), so TZ is a buffer that enters the environment
 * once, and whose value changes under a lock.
 */
#include "snapd/core/moment.h"

#include "fs/base/clock.h"
#include "fs/base/lock.h"
#include "fs/base/units.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#define MACHINE_ZONE ":/etc/localtime"
#define RESTING_ZONE "UTC0" /* between callers, so that each one's zone is read anew */

static struct mutex zone_lock;
static char zone_variable[PATH_MAX] = "TZ=" RESTING_ZONE; /* zone_lock */

void moment_prepare(void)
{
    putenv(zone_variable);
}

static void enter_zone(const char *zone)
{
    snprintf(zone_variable + strlen("TZ="), sizeof(zone_variable) - strlen("TZ="), "%s", zone);
    tzset();
}

/* What a text says. The fields of `parts` that it leaves out are those of the present. */
struct reading {
    const char *rest;
    struct tm parts;
    int days_back;
    int repeats;      /* days after which it comes round again, or 0 if it names one day */
    int64_t fraction; /* up to the end of its last digit: a time that `log` shows finds that step */
    bool has_offset;
};

/* Consumes what fits a format of strptime(), or else changes nothing. */
static bool take(struct reading *reading, const char *format)
{
    struct tm parts = reading->parts;
    const char *rest = strptime(reading->rest, format, &parts);
    if (rest) {
        reading->rest = rest;
        reading->parts = parts;
    }
    return rest;
}

static bool take_word(struct reading *reading, const char *word)
{
    const char *start = reading->rest + strspn(reading->rest, " ");
    bool found = strncasecmp(start, word, strlen(word)) == 0;
    if (found)
        reading->rest = start + strlen(word);
    return found;
}

static bool take_day(struct reading *reading)
{
    int weekday = reading->parts.tm_wday;
    if (take(reading, " %Y-%m-%d")) {
        take_word(reading, "T");
        return true;
    }
    if (take(reading, " %a")) {
        reading->days_back = (weekday - reading->parts.tm_wday + 7) % 7;
        reading->repeats = 7;
        return true;
    }
    reading->days_back = take_word(reading, "yesterday");
    return reading->days_back || take_word(reading, "today");
}

static void take_fraction(struct reading *reading)
{
    int64_t unit = SECOND, fraction = 0;
    if (take_word(reading, "."))
        for (; isdigit((unsigned char)*reading->rest) && unit > 1; reading->rest++)
            fraction += (*reading->rest - '0') * (unit /= 10);
    reading->fraction = fraction + unit - 1;
}

static bool take_clock(struct reading *reading)
{
    if (take(reading, " %I:%M:%S %p") || take(reading, " %I:%M %p") || take(reading, " %I %p"))
        return true;
    if (take(reading, " %H:%M:%S"))
        take_fraction(reading);
    else if (!take(reading, " %H:%M"))
        return false;
    return true;
}

static bool take_offset(struct reading *reading)
{
    reading->parts.tm_gmtoff = 0;
    return take_word(reading, "UTC") || take(reading, " %z");
}

/* Gives the seconds since 1970. A day that its month lacks is refused, not carried over. */
static int seconds_of(const struct reading *reading, time_t *out)
{
    struct tm parts = reading->parts, checked = {.tm_year = parts.tm_year,
                                                 .tm_mon = parts.tm_mon,
                                                 .tm_mday = parts.tm_mday};
    timegm(&checked);
    if (checked.tm_mday != parts.tm_mday)
        return -EINVAL;
    parts.tm_mday -= reading->days_back;
    parts.tm_isdst = -1;
    *out = reading->has_offset ? timegm(&parts) - reading->parts.tm_gmtoff : mktime(&parts);
    return 0;
}

static int parse_in_zone(const char *text, int64_t now, int64_t *out)
{
    struct reading reading = {text, .fraction = SECOND - 1};
    time_t present = now / SECOND, seconds;
    localtime_r(&present, &reading.parts);
    reading.parts.tm_hour = reading.parts.tm_min = reading.parts.tm_sec = 0;
    bool has_day = take_day(&reading), has_clock = take_clock(&reading);
    reading.has_offset = has_day && has_clock && take_offset(&reading);
    if (reading.rest[strspn(reading.rest, " ")] || !(has_day || has_clock))
        return -EINVAL;
    TRY(seconds_of(&reading, &seconds));
    if (seconds > present) {
        reading.days_back += has_day ? reading.repeats : 1;
        TRY(seconds_of(&reading, &seconds));
    }
    if (seconds > present)
        return -ERANGE;
    *out = seconds < 0 ? 0 : seconds * SECOND + reading.fraction;
    return 0;
}

static int parse_age(const char *text, int64_t *out)
{
    size_t length = strlen(text), suffix = strlen(" ago");
    bool says_ago = length > suffix && strcasecmp(text + length - suffix, " ago") == 0;
    AUTO_FREE char *duration = strndup(text, says_ago ? length - suffix : length);
    if (!duration)
        return -ENOMEM;
    return parse_duration(strcasecmp(text, "now") == 0         ? "0"
                          : strcasecmp(text, "yesterday") == 0 ? "1d"
                                                               : duration,
                          out);
}

int moment_parse(const char *text, const char *zone, int64_t now, int64_t *out)
{
    int64_t age;
    if (parse_age(text, &age) == 0) {
        *out = now - age;
        return 0;
    }
    GUARD(&zone_lock);
    enter_zone(zone ?: MACHINE_ZONE);
    int r = parse_in_zone(text, now, out);
    enter_zone(RESTING_ZONE);
    return r;
}
