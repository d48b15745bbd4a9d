"""torch-xla prints a custom call's unset API version by a name that XLA's parser refuses."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction


@rewrites("custom-call")
def drop_unset_api_versions(old: Instruction, build: Builder) -> None:
    if old.attributes.get("api_version") == "API_VERSION_UNSPECIFIED":
        del old.attributes["api_version"]
