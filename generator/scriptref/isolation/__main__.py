import sys

from scriptref.isolation.serving import serve

if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2:])
