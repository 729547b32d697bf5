from django.urls import path

from demo_site.shop.views import cart, catalog, orders

app_name = "shop"
urlpatterns = [
    path("", catalog.list_products, name="catalog"),
    path("products/<slug:sku>/", catalog.show_product, name="product"),
    path("help/", catalog.list_articles, name="help"),
    path("help/<slug:slug>/", catalog.show_article, name="article"),
    path("cart/", cart.show_cart, name="cart"),
    path("cart/add", cart.add_to_cart, name="cart_add"),
    path("cart/update", cart.update_quantity, name="cart_update"),
    path("checkout/", cart.check_out, name="checkout"),
    path("orders/", orders.list_orders, name="orders"),
    path("orders/<int:number>/", orders.show_order, name="order"),
]
