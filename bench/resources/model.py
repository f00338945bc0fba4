def echo(value):
    return value


def first(array):
    return float(array[0])
