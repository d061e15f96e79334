#include "snapd/history/applies.h"

static int add_id(struct buf *ids, const json_t *record, const char *key)
{
    struct id id = id_parse(json_text(record, key));
    return id_is_set(id) ? buf_add(ids, &id, sizeof(id)) : 0;
}

int applies_list_held(const json_t *origin, json_int_t since, struct buf *out)
{
    static const char *const of_apply[] = {"before", "planned", "reached", "source"};
    (void)since;
    for (size_t i = 0; i < COUNT_OF(of_apply); i++)
        TRY(add_id(out, json_object_get(origin, "apply"), of_apply[i]));
    return add_id(out, origin, "tip");
}

int rewind_target(struct step *step, const struct snapshot *target)
{
    step->record.current = target->id;
    return 0;
}
