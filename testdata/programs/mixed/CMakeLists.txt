cmake_minimum_required(VERSION 3.20)
project(mixed C CXX ASM)
add_executable(mixed main.c first.cpp second.cpp zero-x86.s)
