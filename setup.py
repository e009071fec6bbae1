"""Builds the Cython kernels. Everything else is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Listed by name: with a glob, a missing source would silently give a wheel without its kernel.
KERNELS = [
    "aspects",
    "betas",
    "causes",
    "covisitation",
    "events",
    "explore",
    "features",
    "forest",
    "matches",
    "merge",
    "meters",
    "neighbours",
    "pages",
    "posts",
    "recent",
    "rules",
    "sampling",
    "tables",
    "tastes",
    "viewer",
    "wire",
]
SOURCES = Path("ext/palate/_ext")
CHECKED = os.environ.get("PALATE_CHECKED") == "1"

setup(
    options={"build_ext": {"parallel": os.cpu_count()}},
    ext_modules=cythonize(
        [
            Extension(
                f"palate._ext.{name}",
                [str(SOURCES / f"{name}.pyx")],
                include_dirs=[str(SOURCES)],
                depends=[str(header) for header in SOURCES.glob("*.h")],
                # No fused multiply-add, so that every processor computes the same features.
                extra_compile_args=["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"],
            )
            for name in KERNELS
        ],
        include_path=["ext", "server"],
        # Cython keeps its C when only a directive changes, so each kind has its own folder.
        build_dir="build/checked" if CHECKED else "build/fast",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "autotestdict": False,
        },
    ),
)
