"""Which PTX stands for each NVIDIA architecture."""

import re

# IREE writes PTX for these. NVIDIA's driver compiles PTX for any newer GPU when it loads it.
_PTX_VERSIONS = (60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 120, 121)
_NEWER_GPUS = (90, 100, 101, 103, 110)


def ptx_architecture(arch: str) -> str:
    """The newest architecture that IREE targets and whose code runs on `arch`, such as `sm_90a`."""
    asked, known = int(re.sub(r"\D", "", arch)), sorted(_PTX_VERSIONS + _NEWER_GPUS)
    if asked not in known:
        why = f"; IREE writes no code for GPUs before sm_{known[0]}" if asked < known[0] else ""
        raise ValueError(f"must be one of {', '.join(f'sm_{n}' for n in known)}{why}")
    return f"sm_{max(version for version in _PTX_VERSIONS if version <= asked)}"
