from scriptref.isolation.serving import serve

if __name__ == "__main__":
    serve()
