"""Functions that tests run on agents. They are apart from the tests, so that a call need not import pytest."""

import os
import threading
import time


class TwoArguments(Exception):
    def __init__(self, first, second):
        super().__init__(first + second)


def divide(a, b):
    return a / b


def noisy(size):
    print("x" * 100_000, end="")
    os.close(2)
    return bytes(size)


def raise_with_a_lock():
    raise ValueError(threading.Lock())


def raise_with_two_arguments():
    raise TwoArguments("a", "b")


def wait_for_file(name):
    while not os.path.exists(name):
        time.sleep(0.02)
    return name
