import shop
import torch

if __name__ == "__main__":
    shop.Router(shop.Settings(experts=3))(torch.ones(2, 5), "left")
