"""What the audit of modules finds, and its findings as table rows."""

import tomlkit
from msgspec import Struct, structs

from scriptref.config.rows import FormRow


class ModuleAudit(Struct, frozen=True):
    """`rows` are the forms that no table records, and `lost` the variants whose worker didn't survive."""

    modules: int = 0
    variants: int = 0
    rows: tuple[FormRow, ...] = ()
    lost: tuple[str, ...] = ()


def form_toml(row: FormRow) -> str:
    inputs = tomlkit.inline_table()
    inputs.update(row.inputs)
    keys: dict[str, object] = {
        "api": row.api,
        "text": row.text,
        "limit": row.limit,
        "init": row.init,
        "code": row.code,
        "inputs": inputs,
    }
    keys |= {
        "audited": row.audited and {k: v for k, v in structs.asdict(row.audited).items() if v is not None}
    }
    return tomlkit.dumps({"forms": [{key: value for key, value in keys.items() if value}]})
