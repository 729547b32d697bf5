"""Catalog and help views. None of them sets a cookie."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from demo_site.shop.forms import AddToCartForm
from demo_site.shop.models import Article, Category, Product


def list_products(request: HttpRequest) -> HttpResponse:
    products, category = Product.objects.all(), None
    if slug := request.GET.get("category"):
        category = get_object_or_404(Category, slug=slug)
        products = products.filter(category=category)
    query = request.GET.get("q", "").strip()
    context = {
        "categories": Category.objects.all(),
        "category": category,
        "query": query,
        "products": products.search(query),
    }
    return render(request, "shop/catalog.html", context)


def show_product(request: HttpRequest, sku: str) -> HttpResponse:
    product = get_object_or_404(Product.objects.select_related("category"), sku__iexact=sku)
    related = Product.objects.filter(category=product.category).exclude(pk=product.pk)[:4]
    context = {"product": product, "related": related, "form": AddToCartForm()}
    return render(request, "shop/product.html", context)


def list_articles(request: HttpRequest) -> HttpResponse:
    query = request.GET.get("q", "").strip()
    context = {"query": query, "articles": Article.objects.search(query)}
    return render(request, "shop/help.html", context)


def show_article(request: HttpRequest, slug: str) -> HttpResponse:
    return render(request, "shop/article.html", {"article": get_object_or_404(Article, slug=slug)})
