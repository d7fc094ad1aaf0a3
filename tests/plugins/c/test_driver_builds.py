"""Projects that are configured and built with CC="docc cc"."""

import pytest

from support.c_driver import ANSWER, Project

MAKEFILE = """\
CFLAGS = -O2 -MMD
program: main.o libscale.a
\t$(CC) main.o -L. -lscale -o $@
libscale.a: scale.o
\t$(AR) rcs $@ $^
-include *.d
"""
CMAKE = """\
cmake_minimum_required(VERSION 3.16)
project(scale C)
add_library(scale STATIC scale.c)
add_executable(program main.c)
target_link_libraries(program scale)
"""
MESON = """\
project('scale', 'c')
executable('program', 'main.c', link_with: static_library('scale', 'scale.c'))
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.environment["CC"] = "docc cc"
    return project


def test_make_builds_and_follows_a_header(project):
    project.write("Makefile", MAKEFILE)
    assert not project.run("make", "-j2").stderr
    assert project.has_kernels("program")
    assert project.run("./program").stdout == ANSWER
    assert "scale.c" not in project.run("make", "-n").stdout
    assert "scale.c" in project.run("make", "-n", "--assume-new=scale.h").stdout


def test_cmake(project):
    project.write("CMakeLists.txt", CMAKE)
    log = project.run("cmake", "-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release").stdout
    assert "Detecting C compiler ABI info - done" in log
    project.run("cmake", "--build", "build")
    assert project.has_kernels("build/program")
    assert project.run("build/program").stdout == ANSWER


def test_meson(project):
    project.write("meson.build", MESON)
    assert "docc cc" in project.run("meson", "setup", "--buildtype=release", "build").stdout
    project.run("ninja", "-C", "build")
    assert project.has_kernels("build/program")
    assert project.run("build/program").stdout == ANSWER
